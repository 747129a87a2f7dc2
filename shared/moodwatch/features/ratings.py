"""The mood state that a pair of YMRS and Hamilton ratings stands for."""

from moodwatch.events import Admission, Assessment, MoodState

RAISED, _HAMD_DEPRESSED, _YMRS_MANIC = 8, 14, 20
_HYPOMANIA_DAYS = 4


def state_of(rating: Assessment | Admission) -> MoodState | None:
    """The clinician's own word comes before the rules."""
    return rating.state or state_from_ratings(rating.ymrs, rating.hamd)


def state_from_ratings(
    ymrs: float | None, hamd: float | None, *, hospitalized_for_mania: bool = False, days: float | None = None
) -> MoodState | None:
    """None is indeterminate: a rating is missing or NaN, or no rule fits. It never stands for euthymia.

    `days` is how long the YMRS has been raised. Without it, a rating is taken to describe its whole week.
    """
    if ymrs is None or hamd is None or not (ymrs >= 0 and hamd >= 0):
        return None
    if ymrs >= RAISED:
        if hamd >= _HAMD_DEPRESSED:
            return "mixed"
        if ymrs >= _YMRS_MANIC or hospitalized_for_mania:
            return "manic"
        return "hypomanic" if days is None or days >= _HYPOMANIA_DAYS else None
    if hamd >= _HAMD_DEPRESSED:
        return "depressive"
    return "euthymic" if hamd < RAISED else None
