"""A study's patient as a history, with their recordings cleaned as the stream would clean them."""

import numpy as np

from moodwatch.arrays import Int64s
from moodwatch.epochs import Epochs
from moodwatch.features.history import History
from moodwatch.io import Study, recorded_chunks
from moodwatch.signals import clean_chunks


def study_history(study: Study, patient_id: str) -> History:
    return History(patient_id, study.records(patient_id), *study_epochs(study, patient_id))


def study_epochs(study: Study, patient_id: str) -> tuple[Epochs, Int64s]:
    epochs, known_at_us = study.epochs(patient_id)
    if folder := study.recordings_folder(patient_id):
        chunks = recorded_chunks(patient_id, folder, study.profile(patient_id).timezone, study.notices)
        cleaned, cleaned_known_at_us = clean_chunks(chunks)
        epochs = Epochs.joined([epochs, cleaned])
        known_at_us = np.concatenate([known_at_us, cleaned_known_at_us])
    return epochs, known_at_us
