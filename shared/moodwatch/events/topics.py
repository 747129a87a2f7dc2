"""Which topic carries which event. Every topic is keyed by patient."""

from typing import Literal, get_args

from moodwatch.events.wire import Message

Topic = Literal["sensors", "ema", "clinical", "clock", "epochs", "scores", "alerts", "rejected"]
TOPICS: tuple[Topic, ...] = get_args(Topic)
INPUT_TOPICS: tuple[Topic, ...] = ("sensors", "ema", "clinical")
_TOPIC_OF_TYPE: dict[str, Topic] = {
    "chunk": "sensors",
    "self_report": "ema",
    "daily_summary": "ema",
    "zone_change": "ema",
    "profile": "clinical",
    "enrollment": "clinical",
    "assessment": "clinical",
    "episode": "clinical",
    "medication": "clinical",
    "note": "clinical",
    "admission": "clinical",
    "action": "clinical",
    "tick": "clock",
    "epochs": "epochs",
    "score": "scores",
    "onset_confirmed": "scores",
    "action_due": "scores",
    "departure": "scores",
    "alert": "alerts",
    "rejection": "rejected",
}


def topic_of(message: Message) -> Topic:
    return _TOPIC_OF_TYPE[message.type]


def input_topic_of(message: Message) -> Topic:
    """Epochs cleaned elsewhere come in by the way of the samples that they stand for."""
    return "sensors" if message.type == "epochs" else topic_of(message)
