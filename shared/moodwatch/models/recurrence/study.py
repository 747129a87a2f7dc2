"""A study's patients as the recurrence model sees them."""

from moodwatch.arrays import Int64s
from moodwatch.epochs import Epochs
from moodwatch.errors import InputError
from moodwatch.events import Episode, Known, Medication, Record
from moodwatch.features import latest_episodes, study_epochs
from moodwatch.io import PATIENTS_FILE, PROFILES_FILE, Study, open_table
from moodwatch.models.contract import EpochReader, Past, epochs_known_by
from moodwatch.models.recurrence.landmarks import first_overlap, in_order
from moodwatch.models.recurrence.manifest import Outlook
from moodwatch.models.recurrence.model import RecurrenceModel
from moodwatch.times import MAX_TIME_US, to_us

_EPISODES_FILE = "episodes.csv"
PARTS_FOR_PREDICTION = (
    PATIENTS_FILE,
    PROFILES_FILE,
    _EPISODES_FILE,
    "medications.csv",
    "epochs",
    "recordings",
)


def predict_study(model: RecurrenceModel, study: Study) -> list[Outlook]:
    """From all that the study holds, in order of patient."""

    def records_of(patient_id: str) -> list[Known[Record]]:
        return study.records(patient_id, Episode, Medication, foresight=False)

    outlooks = model.outlooks(
        Past(
            patient_id,
            MAX_TIME_US,
            records_of(patient_id),
            epoch_reader(*study_epochs(study, patient_id), MAX_TIME_US),
        )
        for patient_id in study.patient_ids
    )
    for patient_id in (o.patient_id for o in outlooks if o.status == "overlapping_episodes"):
        refuse_overlap(study, patient_id, in_order(latest_episodes(patient_id, records_of(patient_id))))
    return outlooks


def epoch_reader(versions: Epochs, known_at_us: Int64s, time_us: int) -> EpochReader:
    def read(start_us: int, end_us: int) -> Epochs:
        if not len(versions):
            return versions
        rows = (start_us <= versions.start_us) & (versions.start_us < end_us)
        return epochs_known_by(
            Epochs(versions.start_us[rows], versions.values[rows]), known_at_us[rows], time_us
        )

    return read


def refuse_overlap(study: Study, patient_id: str, episodes: list[Episode]) -> None:
    if not (overlap := first_overlap(episodes)):
        return
    # A study keeps no row numbers, so the table is read again to find them.
    path = study.parts[_EPISODES_FILE]
    table = open_table(path, Episode)
    starts_us = table.times_us("start", study.profile(patient_id).zone)
    is_own = table.cells["patient_id"].to_numpy() == patient_id
    earlier, later = (table.cells.index[is_own & (starts_us == to_us(e.start))][-1] for e in overlap)
    cause = "has no end" if overlap[0].end is None else "has not ended by then"
    raise InputError(path, f"row {later}: this episode overlaps the one in row {earlier}, which {cause}")
