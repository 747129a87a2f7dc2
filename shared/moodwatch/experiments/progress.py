"""How a long job tells of its progress."""

from collections.abc import Callable

# Hears the name of a stage of the work, and a share of that stage that has just been done.
Progress = Callable[[str, float], None]
# The same within one stage.
StageProgress = Callable[[float], None]


def unheard(*progress: object) -> None:
    """Serves as either, where nobody listens."""
