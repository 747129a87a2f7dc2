from . import alerting as alerting
from .alerting import (
    clear_faults as clear_faults,
    raise_alerts_in_isolation as raise_alerts_in_isolation,
    report_faults as report_faults,
    system_state as system_state,
    take_actions as take_actions,
    weigh_stored_scores as weigh_stored_scores,
)
from .cleaned import clean as clean, write_cleaned as write_cleaned
from .cleaning import (
    SampleExpiry as SampleExpiry,
    close_epochs as close_epochs,
    closed_through_us as closed_through_us,
)
from .estimates import make_next_estimate as make_next_estimate, schedule_renewals as schedule_renewals
from .export import (
    export_patient as export_patient,
    export_system as export_system,
    stored_patients as stored_patients,
)
from .history import (
    history_events as history_events,
    import_history as import_history,
    last_monitored_us as last_monitored_us,
    run_history as run_history,
    study_end_us as study_end_us,
)
from .intake import refusal as refusal, set_aside as set_aside, take_in as take_in, take_in_now as take_in_now
from .limit_changes import HeldLimits as HeldLimits, change_limit as change_limit, read_limits as read_limits
from .recording_import import plan_import as plan_import, run_import as run_import
from .rewinding import rewind as rewind, undo_false_jump as undo_false_jump
from .rules import (
    NOON as NOON,
    TICK_S as TICK_S,
    TOPICS_OF_ROLE as TOPICS_OF_ROLE,
    Rules as Rules,
    Schedule as Schedule,
)
from .scoring import draft_scores as draft_scores, issue_scores as issue_scores
from .stages import STAGE_OF_TOPIC as STAGE_OF_TOPIC, Turn as Turn, run_stages as run_stages
from .study_replay import write_replay as write_replay
from .switching import (
    ModelWatch as ModelWatch,
    follow_setting as follow_setting,
    switch_model as switch_model,
)
