"""Technical alerts about moodwatch's own failures. They come from no score, since there may be none."""

from typing import NamedTuple

from moodwatch.alerts.lifecycle import Changes, PolicyState, Queue, queue_name
from moodwatch.events import Alert, FaultCause, Step
from moodwatch.times import DAY_US, HOUR_US, from_us, to_us

_REMINDER_US = DAY_US  # of a fault that goes on after somebody resolved its alert
_QUIET_US = 2 * HOUR_US  # longer than any stage waits before it tries again
_MOST_REASONS = 50
# These are over in a moment, and somebody must still hear of them.
_FOR_PEOPLE_TO_RESOLVE: tuple[FaultCause, ...] = ("lost_records", "clock_step")


class Fault(NamedTuple):
    patient_id: str
    cause: FaultCause
    reason: str  # quotes no record. The same words mean the same trouble.


def report_fault(state: PolicyState, fault: Fault, time_us: int, changes: Changes) -> None:
    """Raises an alert, or adds to the open one. Reporting the same trouble again and again pages once."""
    queue = state.queues.get(name := queue_name("technical", fault.cause))
    if queue is None or _needs_new_alert(queue, fault, time_us):
        alert = Alert(
            # Two in one microsecond must not share an id.
            alert_id=state.new_alert_id(fault.patient_id, queue.alert.alert_id if queue else name, time_us),
            patient_id=fault.patient_id,
            time=from_us(time_us),
            kind="technical",
            risk_scale="ranking",
            reasons=(fault.reason,),
            causes=(fault.cause,),
            history=(Step(status="open", time=from_us(time_us)),),
            live=True,
            may_share=True,
        )
        queue = changes.open(state, alert)
    elif fault.reason not in queue.alert.reasons:
        changes.amend(queue, reasons=(fault.reason, *queue.alert.reasons)[:_MOST_REASONS])
        if not queue.alert.awaits_answer:
            changes.move(queue, Step(status="open", time=from_us(time_us), cause="returned"))
    queue.reported_us = time_us


def clear_fault(state: PolicyState, cause: FaultCause, time_us: int, changes: Changes) -> None:
    """The fault has passed, so the next one is news, whatever anybody did about this one."""
    if queue := state.queues.get(queue_name("technical", cause)):
        queue.reported_us = None
        if queue.alert.status != "resolved" and cause not in _FOR_PEOPLE_TO_RESOLVE:
            changes.move(queue, Step(status="resolved", time=from_us(time_us), cause="passed"))


def clear_past_faults(state: PolicyState, score_us: int, changes: Changes) -> None:
    """A patient's faults have passed once the patient is scored, hours after they were last reported."""
    for queue in state.queues.values():
        if queue.reported_us is not None and queue.reported_us + _QUIET_US <= score_us and queue.alert.fault:
            clear_fault(state, queue.alert.fault, score_us, changes)


def _needs_new_alert(queue: Queue, fault: Fault, time_us: int) -> bool:
    alert = queue.alert
    if alert.status != "resolved":
        return False
    is_news = queue.reported_us is None or fault.reason not in alert.reasons
    return is_news or time_us >= to_us(alert.history[-1].time) + _REMINDER_US
