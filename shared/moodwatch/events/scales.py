"""The rating scales, with their published cut-offs. See docs/reference/ratings.md."""

from typing import Literal, NamedTuple

Direction = Literal["depressive", "manic"]


class Scale(NamedTuple):
    """Each cut-off is the lowest total of its band."""

    name: str  # its field in an assessment
    title: str
    pole: Direction
    top: int
    raised: int  # no longer well
    episode: int  # as in an episode
    severe: int


# For each pole, a clinician's scales come before the patient's own.
SCALES = {
    scale.name: scale
    for scale in (
        Scale("ymrs", "YMRS", "manic", top=60, raised=8, episode=8, severe=20),
        Scale("asrm", "ASRM", "manic", top=20, raised=6, episode=6, severe=10),
        Scale("hamd", "Hamilton", "depressive", top=52, raised=8, episode=14, severe=24),
        Scale("madrs", "MADRS", "depressive", top=60, raised=7, episode=20, severe=35),
        Scale("qids", "QIDS", "depressive", top=27, raised=6, episode=11, severe=16),
        Scale("phq9", "PHQ-9", "depressive", top=27, raised=5, episode=10, severe=20),
        Scale("phq8", "PHQ-8", "depressive", top=24, raised=5, episode=10, severe=20),
    )
}
