"""One number for how severe an episode was, whichever its pole."""

from moodwatch.events import Episode

_MAX_YMRS, _MAX_HAMD_17 = 60, 52


def severity_of(episode: Episode) -> float | None:
    """The worse of its two ratings, as a share of that scale."""
    ratings = (episode.ymrs, _MAX_YMRS), (episode.hamd, _MAX_HAMD_17)
    return max((points / top for points, top in ratings if points is not None), default=None)
