"""Every message that moodwatch takes in or sends out."""

from moodwatch.events.actions import Action, ActionDue, Departure, PolicyInput
from moodwatch.events.admissions import Admission, Diagnosis
from moodwatch.events.base import Event, MoodState, Polarity, Preference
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
from moodwatch.events.results import SYSTEM, Alert, AlertKind, Direction, OnsetConfirmed, Outcome, Score, Step
from moodwatch.events.sensors import Chunk, EpochBlock, Samples

__all__ = [
    "SELF_REPORT_ITEMS",
    "SYSTEM",
    "Action",
    "ActionDue",
    "Admission",
    "Alert",
    "AlertKind",
    "Assessment",
    "Chunk",
    "ClinicalEvent",
    "DailySummary",
    "Departure",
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
    "Outcome",
    "Polarity",
    "PolicyInput",
    "Preference",
    "Profile",
    "Record",
    "Rejection",
    "Samples",
    "Score",
    "SelfReport",
    "Step",
    "Tick",
    "ZoneChange",
]
