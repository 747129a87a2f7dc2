"""Which topic carries which event. Every topic is keyed by patient."""

from moodwatch.events import Topic

TOPICS_OF_ROLE: dict[str, tuple[Topic, ...]] = {
    "cleaner": ("sensors",),
    "recorder": ("ema", "clinical"),
    "scorer": ("clock",),
    "alerter": ("scores",),
}
KNOWN_AT_HEADER = "known_at_us"
