"""Which of a study's patients teach BD-Net, and which are held out."""

from moodwatch.errors import InputError
from moodwatch.events import Episode
from moodwatch.features import latest_episodes
from moodwatch.io import Study
from moodwatch.models import Split, split_patients

MIN_ONSETS: dict[Split, int] = {"training": 5, "validation": 1}


def split_study(study: Study, seed: int) -> dict[str, Split]:
    """Balanced on the number of onsets, then on subtype and site."""
    strata: dict[str, tuple[int | str, ...]] = {}
    for patient_id in study.patient_ids:
        # An episode that was once known without its end is one that the study saw begin.
        watched = {episode.episode_id for episode in _episodes(study, patient_id) if episode.end is None}
        profile = study.profile(patient_id)
        strata[patient_id] = len(watched), profile.subtype or "", profile.site or ""
    return split_patients(strata, seed)


def require_episodes(study: Study) -> None:
    """Refuses at once a study that would otherwise be refused after all its weeks were built."""
    needed, found = sum(MIN_ONSETS.values()), 0
    for patient_id in study.patient_ids:
        found += len({episode.episode_id for episode in _episodes(study, patient_id)})
        if found >= needed:
            return
    raise InputError(
        study.path, f"too few onsets to train on: episodes.csv has {found}, and {needed} are needed"
    )


def _episodes(study: Study, patient_id: str) -> list[Episode]:
    """Every version of each episode that was not withdrawn."""
    records = study.records(patient_id, Episode)
    standing = {episode.episode_id for episode in latest_episodes(patient_id, records)}
    return [k.event for k in records if isinstance(k.event, Episode) and k.event.episode_id in standing]
