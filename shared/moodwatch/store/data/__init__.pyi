from . import bundles as bundles, estimates as estimates
from .agenda import (
    Wakeup as Wakeup,
    drop_wakeups as drop_wakeups,
    due_wakeups as due_wakeups,
    earliest_due_epoch_us as earliest_due_epoch_us,
    hold_wakeups as hold_wakeups,
    lock_states as lock_states,
    note_first_inputs as note_first_inputs,
    patients_to_wake as patients_to_wake,
    patients_with_state as patients_with_state,
    read_states as read_states,
    schedule_epochs as schedule_epochs,
    schedule_wakeups as schedule_wakeups,
    take_due_epochs as take_due_epochs,
    write_states as write_states,
)
from .bundles import (
    Switch as Switch,
    copy_bundle_files as copy_bundle_files,
    current_reference as current_reference,
    export_switches as export_switches,
    read_switches as read_switches,
)
from .chunks import (
    drop_chunks as drop_chunks,
    newest_chunk_known_at_us as newest_chunk_known_at_us,
    read_chunks as read_chunks,
    stream_chunks as stream_chunks,
    write_chunks as write_chunks,
)
from .epochs import (
    read_epochs as read_epochs,
    read_latest_epochs as read_latest_epochs,
    write_epochs as write_epochs,
)
from .estimates import (
    DueEstimate as DueEstimate,
    Kind as Kind,
    StoredEstimate as StoredEstimate,
    latest_estimate as latest_estimate,
)
from .measured_days import KeptDays as KeptDays, write_measured_days as write_measured_days
from .onsets import (
    Match as Match,
    programme_figures as programme_figures,
    read_onsets as read_onsets,
    write_onsets as write_onsets,
)
from .outbox import (
    UNCLAIMED as UNCLAIMED,
    Output as Output,
    Unsent as Unsent,
    claim_outputs as claim_outputs,
    drop_unclaimed as drop_unclaimed,
    mark_sent as mark_sent,
    queue_outputs as queue_outputs,
    read_unsent as read_unsent,
)
from .progress import (
    ARRIVALS as ARRIVALS,
    SCORER as SCORER,
    Jump as Jump,
    Progress as Progress,
    furthest_through_us as furthest_through_us,
    lock_progress as lock_progress,
    move_mark as move_mark,
    note_jump as note_jump,
    processed_through_us as processed_through_us,
    read_jumps as read_jumps,
    running_time_before_us as running_time_before_us,
    slowest_through_us as slowest_through_us,
    stamp_arrival as stamp_arrival,
    stamp_between_scores as stamp_between_scores,
    undoes_a_jump as undoes_a_jump,
    write_progress as write_progress,
)
from .records import (
    has_records as has_records,
    identity_of as identity_of,
    in_order_of_arrival as in_order_of_arrival,
    parse_record as parse_record,
    read_chart as read_chart,
    read_records as read_records,
    write_records as write_records,
)
from .rejected import (
    erase_rejections as erase_rejections,
    forget_rejections as forget_rejections,
    known_among as known_among,
    list_rejections as list_rejections,
    names_by_rejection as names_by_rejection,
    names_in_record as names_in_record,
    read_payload as read_payload,
    reject as reject,
    require_rejections as require_rejections,
)
from .results import (
    ALERT_JSON as ALERT_JSON,
    Standing as Standing,
    find_alerts as find_alerts,
    read_alerts as read_alerts,
    read_scores as read_scores,
    read_standings as read_standings,
    read_suppressions as read_suppressions,
    write_alerts as write_alerts,
    write_scores as write_scores,
    write_suppressions as write_suppressions,
)
from .rewinding import (
    has_early_arrivals as has_early_arrivals,
    latest_score_us as latest_score_us,
    restart_schedules as restart_schedules,
    rewind_arrivals as rewind_arrivals,
    rewind_bookkeeping as rewind_bookkeeping,
    withdraw_scores as withdraw_scores,
)
from .snapshots import (
    SNAPSHOT_DAYS as SNAPSHOT_DAYS,
    Snapshot as Snapshot,
    SnapshotDrafts as SnapshotDrafts,
    count_simulated as count_simulated,
    read_snapshots as read_snapshots,
    read_week_means as read_week_means,
    simulated_among as simulated_among,
    write_snapshots as write_snapshots,
)
