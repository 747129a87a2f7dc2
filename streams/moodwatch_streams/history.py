"""A study's patient as a history, with their recordings put through the live cleaning stage."""

from collections.abc import Iterator

import numpy as np
from more_itertools import chunked

from moodwatch.arrays import Int64s
from moodwatch.epochs import Epochs
from moodwatch.events import Chunk, Known
from moodwatch.features.history import History
from moodwatch.readers.study import Study
from moodwatch.store.agenda import earliest_due_epoch_us
from moodwatch.store.database import open_scratch
from moodwatch.store.epochs import read_epochs
from moodwatch.times import MAX_TIME_US
from moodwatch_streams.chunking import recorded_chunks
from moodwatch_streams.rules import Rules
from moodwatch_streams.stages.cleaning import close_epochs
from moodwatch_streams.stages.intake import take_in

_CHUNKS_PER_BATCH = 256
_EPOCHS_PER_BATCH = 10_000


def study_history(study: Study, patient_id: str) -> History:
    return History(patient_id, study.records(patient_id), *study_epochs(study, patient_id))


def study_epochs(study: Study, patient_id: str) -> tuple[Epochs, Int64s]:
    epochs, known_at_us = study.epochs(patient_id)
    if folder := study.recordings_folder(patient_id):
        chunks = recorded_chunks(patient_id, folder, study.profile(patient_id).timezone, study.notices)
        cleaned, cleaned_known_at_us = clean_chunks(patient_id, chunks)
        epochs = Epochs.joined([epochs, cleaned])
        known_at_us = np.concatenate([known_at_us, cleaned_known_at_us])
    return epochs, known_at_us


def clean_chunks(patient_id: str, chunks: Iterator[Known[Chunk]]) -> tuple[Epochs, Int64s]:
    """Every version of the chunks' epochs, and when each was known."""
    rules = Rules("replay")
    with open_scratch() as db:
        for batch in chunked(chunks, _CHUNKS_PER_BATCH):
            take_in(db, batch, rules)
        while earliest_due_epoch_us(db, lane=0) is not None:
            close_epochs(db, MAX_TIME_US, _EPOCHS_PER_BATCH, rules)
        return read_epochs(db, patient_id)
