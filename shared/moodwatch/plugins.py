"""What other installed packages add to moodwatch through entry points. See docs/reference/extending.md."""

from importlib.metadata import entry_points
from operator import attrgetter
from typing import TypeVar

from moodwatch.errors import MoodwatchError

T = TypeVar("T")
_APART = "; keep it in a module apart from any model, and import there only what declares it"


def load_plugins(group: str, kind: type[T]) -> list[T]:
    """What each entry point of the group names, in order of their names, so that all processes agree."""
    loaded = []
    for point in sorted(entry_points(group=group), key=attrgetter("name")):
        about = f"the entry point {point.name} = {point.value} in {group}"
        try:
            found = point.load()
        except Exception as error:
            hint = _APART if "partially initialized module" in str(error) else ""
            raise MoodwatchError(f"{about} cannot be loaded: {error!r}{hint}") from error
        if not isinstance(found, kind):
            raise MoodwatchError(f"{about} must name a {kind.__name__}, not a {type(found).__name__}")
        loaded.append(found)
    return loaded
