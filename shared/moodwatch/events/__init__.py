"""Every message that moodwatch takes in or sends out."""

from moodwatch.events.admissions import Admission, Diagnosis
from moodwatch.events.base import Event, MoodState, Polarity
from moodwatch.events.control import Rejection, Tick
from moodwatch.events.known import Input, Known
from moodwatch.events.records import (
    SELF_REPORT_ITEMS,
    Assessment,
    ClinicalEvent,
    DailySummary,
    Enrollment,
    Episode,
    Medication,
    Note,
    Profile,
    Record,
    SelfReport,
    ZoneChange,
)
from moodwatch.events.results import Alert, AlertKind, Direction, OnsetConfirmed, Score
from moodwatch.events.sensors import Chunk, EpochBlock, Samples

__all__ = [
    "SELF_REPORT_ITEMS",
    "Admission",
    "Alert",
    "AlertKind",
    "Assessment",
    "Chunk",
    "ClinicalEvent",
    "DailySummary",
    "Diagnosis",
    "Direction",
    "Enrollment",
    "Episode",
    "EpochBlock",
    "Event",
    "Input",
    "Known",
    "Medication",
    "MoodState",
    "Note",
    "OnsetConfirmed",
    "Polarity",
    "Profile",
    "Record",
    "Rejection",
    "Samples",
    "Score",
    "SelfReport",
    "Tick",
    "ZoneChange",
]
