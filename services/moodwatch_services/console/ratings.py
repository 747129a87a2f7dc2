"""A patient's ratings on clinical scales, and the form that records or corrects one."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from typing import Any, NamedTuple
from zlib import crc32

from pydantic import NaiveDatetime

from moodwatch.errors import MoodwatchError
from moodwatch.events import SCALES, SELF_HARM, Assessment, Scale, StrictModel, Time
from moodwatch.features import Chart
from moodwatch.times import EARLIEST_YEAR

RATED_FIELDS = (*SCALES, SELF_HARM)
RATINGS_SHOWN = 52  # a year of weekly ones


class Band(NamedTuple):
    name: str
    lowest: int
    highest: int


class _RatingForm(StrictModel):
    """Of a new rating, or of one to correct."""

    local_time: NaiveDatetime | None = None
    time: Time | None = None
    version: str | None = None


def bands_of(scale: Scale) -> list[Band]:
    """A scale that has one cut-off for both has no band between `normal` and `episode range`."""
    starts = {0: "normal", scale.raised: "raised", scale.episode: "episode range", scale.severe: "severe"}
    ends = [*list(starts)[1:], scale.top + 1]
    return [Band(name, start, end - 1) for (start, name), end in zip(starts.items(), ends, strict=True)]


def band_of(points: float, scale: Scale) -> str:
    return [band.name for band in bands_of(scale) if band.lowest <= points][-1]


def points_of(rating: Assessment) -> dict[str, float]:
    return {name: points for name in RATED_FIELDS if (points := getattr(rating, name)) is not None}


def rated_on(ratings: Sequence[Assessment], name: str) -> list[tuple[datetime, float]]:
    """The time and the points of each rating that has this scale or item."""
    return [(rating.time, points) for rating in ratings if (points := getattr(rating, name)) is not None]


def version_of(rating: Assessment) -> str:
    return sha256(rating.model_dump_json(exclude_none=True).encode()).hexdigest()[:16]


def rating_from(fields: Mapping[str, Any], chart: Chart, now: datetime) -> Assessment:
    """A correction replaces all of the points, and keeps the state, which the form does not ask for."""
    form = _RatingForm.checked({name: value for name, value in fields.items() if name not in RATED_FIELDS})
    points = {name: fields.get(name) for name in RATED_FIELDS}
    # A rating is known by its time. So two in one minute stay two, and a form that is sent twice gives one.
    fraction = timedelta(microseconds=crc32(repr(points).encode()) % 100_000)
    time = form.time or (_in_utc(form.local_time, chart, now) + fraction if form.local_time else now)
    earlier = next((rating for rating in chart.all_of(Assessment) if rating.time == time), None)
    given = {"patient_id": chart.profile.patient_id, "time": time, "state": earlier and earlier.state}
    rating = Assessment.checked(given | points)
    if rating.phq9 is not None and (rating.phq9_item9 or 0) > rating.phq9:
        raise MoodwatchError("item 9 cannot be more than the PHQ-9's total")
    if not form.time and not points_of(rating):
        raise MoodwatchError("give the points of at least one scale")
    if form.time and not earlier:
        raise MoodwatchError("there is no such rating")
    if earlier and earlier != rating and form.version != version_of(earlier):
        raise MoodwatchError(
            "this rating has been changed since you opened the page; check it, and try again"
        )
    return rating


def _in_utc(local_time: datetime, chart: Chart, now: datetime) -> datetime:
    shown = local_time.replace(tzinfo=chart.profile.zone)
    if local_time.year <= EARLIEST_YEAR or shown > now:
        raise MoodwatchError(f"a rating's time must lie after {EARLIEST_YEAR}, and not in the future")
    return shown.astimezone(UTC)
