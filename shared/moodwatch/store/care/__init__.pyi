from .closings import (
    forget_closed as forget_closed,
    is_stand_in as is_stand_in,
    queue_closings as queue_closings,
    release_closings as release_closings,
)
from .deliveries import (
    DEFERRAL as DEFERRAL,
    FAILURES_TO_BE_DOWN as FAILURES_TO_BE_DOWN,
    Addressed as Addressed,
    ChannelHealth as ChannelHealth,
    Delivery as Delivery,
    channel_health as channel_health,
    due_deliveries as due_deliveries,
    read_deliveries as read_deliveries,
    routes_with_due_deliveries as routes_with_due_deliveries,
    write_deliveries as write_deliveries,
)
from .escalations import (
    earliest_escalation_us as earliest_escalation_us,
    find_escalation as find_escalation,
    lock_due_escalations as lock_due_escalations,
    look_again as look_again,
    plan_again as plan_again,
    tell_pager as tell_pager,
    unreached_alerts as unreached_alerts,
    unrouted_alerts as unrouted_alerts,
    write_escalations as write_escalations,
)
from .pseudonyms import (
    give_pseudonyms as give_pseudonyms,
    patient_called as patient_called,
    pseudonyms_of as pseudonyms_of,
)
from .routes import (
    Condition as Condition,
    list_routes as list_routes,
    remove_route as remove_route,
    require_route as require_route,
    retry_route as retry_route,
    save_route as save_route,
    write_answer_error as write_answer_error,
    write_condition as write_condition,
)
from .teams import (
    assign_team as assign_team,
    count_patients as count_patients,
    list_teams as list_teams,
    remove_team as remove_team,
    require_team as require_team,
    save_team as save_team,
    teams_of as teams_of,
    within_teams as within_teams,
)
from .worklist import count_open as count_open, open_alerts as open_alerts, standings as standings
