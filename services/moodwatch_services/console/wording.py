"""The plain words for what the store holds, and how numbers and times are written."""

from collections.abc import Iterable
from datetime import datetime
from zoneinfo import ZoneInfo

from moodwatch.events import SCALES, SELF_HARM, Alert, LimitName
from moodwatch.features import MEASURE_COLUMN, MEASURES
from moodwatch.times import DAY_US, HOUR_US, MINUTE_US, day_in_words, from_us, short_day, to_us

QUEUE_TITLES = {"onset": "Onset alerts", "review": "Requests for review", "technical": "Technical alerts"}
SIGNAL_TITLES = {
    "activity": "Movement",
    "heart_rate_bpm": "Heart rate",
    "rmssd_ms": "Heart-rate variability",
    "eda_tonic_us": "Skin conductance",
    "eda_phasic_us": "Skin responses",
    "temperature_c": "Skin temperature",
}
MEASURE_TITLES = {measure.name: measure.title for measure in MEASURES}
_LIMIT_TITLES = {
    **{name: scale.title for name, scale in SCALES.items()},
    SELF_HARM: "PHQ-9 item 9",
    "depressive": "Depressive symptoms",
    "manic": "Manic symptoms",
    "sleep_change": "Worse sleep within an episode",
    "self_report_rise": "Worse self-reports within an episode",
    "rating_rise": "Worse rating within an episode",
}
# Whatever is not here reads well enough with spaces for its underscores.
_WORDS = {
    "run_in": "building a baseline",
    "not_worn": "wristband not worn",
    "self_reports": "self-reports",
    "missed_self_reports": "missed self-reports",
    "no_nights": "the tracker no longer records sleep",
    "narrow_scale": "self-reports may be on the wrong scale",
    "summary": "daily summaries",
    "self_report": "self-reports",
    "thin_data": "too little data",
    "late_scores": "scores are late",
    "lost_records": "data was lost",
    "clock_step": "the time has jumped",
    "model_not_loaded": "the model cannot be loaded",
    "withdrawn": "raised early by a wrong clock",
    "unreachable": "patient could not be reached",
    "passed": "its cause has passed",
    "stale": "no data for too long to tell",
    "superseded": "replaced by a newer alert",
    "worsened": "risk worsened",
    "switch": "switch towards mania",
    "returned": "still holds",
    "in_episode": "during a known episode",
    "refractory": "too soon after the last alert",
    "euthymic": "well (euthymic)",
}
DONE = {
    "acknowledge": "Acknowledged. Nobody else will be paged, unless the risk worsens.",
    "snooze": "Snoozed. It opens again when the time is up, or if the risk worsens.",
    "resolve": "Resolved.",
    "override": "Your judgement is recorded.",
    "episode": "The episode is saved. It can take a few seconds to show here.",
    "rating": "The rating is saved. It can take a few seconds to show here.",
    "limit": "The limit is changed, from now on.",
    "password": "Your password is saved.",
}


def words(code: str) -> str:
    return _WORDS.get(code, code.replace("_", " "))


def labelled(codes: Iterable[str]) -> list[tuple[str, str]]:
    return [(code, sentence(words(code))) for code in codes]


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def towards(polarity: str | None) -> str:
    return "mania" if polarity == "manic" else "depression"


def alert_title(alert: Alert) -> str:
    if alert.is_emergency:
        return "Thoughts of death or self-harm"
    if alert.is_switch:
        return "Switch towards mania"
    if alert.kind == "onset":  # a limit sees what is there already
        return f"{'Signs' if alert.limits else 'Risk'} of {towards(alert.polarity)}"
    if alert.kind == "review":
        return "The model abstained"
    return sentence(", ".join(map(words, alert.causes or ["thin_data"])))


def limit_title(name: LimitName) -> str:
    return _LIMIT_TITLES.get(name) or sentence(words(name))


def number(value: float) -> str:
    return f"{value:g}"


def percent(share: float) -> str:
    """A chance is never written as none, or as certain, by rounding."""
    if 0 < share < 0.001 or 0.995 <= share < 1:
        return "<0.1%" if share < 0.5 else ">99%"
    return f"{share:.1%}" if 0 < share < 0.0995 else f"{share:.0%}"


def risk(value: float, scale: str) -> str:
    return percent(value) if scale == "probability" else f"{value:.2f}"


def amount(value: float, measure: str) -> str:
    if MEASURES[MEASURE_COLUMN[measure]].clock_time:
        return clock(value)
    return f"{round(value, 2 if abs(value) < 2 else 1 if abs(value) < 100 else 0):,g}"


def clock(hours: float) -> str:
    minutes = round(60 * hours)
    return f"{minutes // 60 % 24:02d}:{minutes % 60:02d}"


def day(time: datetime | int, zone: ZoneInfo) -> str:
    return day_in_words(_local(time, zone))


def iso_day(time: datetime | int, zone: ZoneInfo) -> str:
    return _local(time, zone).date().isoformat()


def iso_minute(time: datetime | int, zone: ZoneInfo) -> str:
    return f"{_local(time, zone):%Y-%m-%dT%H:%M}"


def moment(time: datetime | int, zone: ZoneInfo) -> str:
    return f"{day(time, zone)}, {_local(time, zone):%H:%M}"


def _duration(span_us: float) -> str:
    if span_us < HOUR_US:
        return f"{span_us // MINUTE_US:.0f} min"
    return f"{span_us // HOUR_US:.0f} h" if span_us < 2 * DAY_US else f"{span_us // DAY_US:.0f} days"


def ago(time: datetime | int, now_us: int) -> str:
    span_us = now_us - (time if isinstance(time, int) else to_us(time))
    if abs(span_us) < MINUTE_US:
        return "just now"
    return f"{_duration(span_us)} ago" if span_us > 0 else f"in {_duration(-span_us)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _local(time: datetime | int, zone: ZoneInfo) -> datetime:
    return (from_us(time) if isinstance(time, int) else time).astimezone(zone)


FILTERS = (
    *(alert_title, counted, labelled, limit_title, sentence, towards, words),
    *(amount, number, percent, risk),
    *(ago, day, iso_day, iso_minute, moment, short_day),
)
