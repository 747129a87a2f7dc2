from .faults import Fault as Fault, clear_fault as clear_fault, report_fault as report_fault
from .lead_time import MAX_LEAD_DAYS as MAX_LEAD_DAYS, credit_onset as credit_onset
from .lifecycle import (
    Changes as Changes,
    PolicyState as PolicyState,
    Queue as Queue,
    Suppression as Suppression,
    apply_action as apply_action,
    queue_of as queue_of,
)
from .limits import find_breaches as find_breaches, rating_breaches as rating_breaches
from .policy import CLOSING_SHARE_OF_THRESHOLD as CLOSING_SHARE_OF_THRESHOLD, weigh_score as weigh_score
from .rewinding import is_ahead as is_ahead, rewind_policy as rewind_policy
from .routing import (
    FOLLOW_UPS as FOLLOW_UPS,
    Audience as Audience,
    Channel as Channel,
    DeliveryState as DeliveryState,
    Hours as Hours,
    Page as Page,
    PageEvent as PageEvent,
    PageStatus as PageStatus,
    Plan as Plan,
    Route as Route,
    Team as Team,
    plan_pages as plan_pages,
)
