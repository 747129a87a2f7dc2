import numpy as np

from moodwatch.epochs import Epochs
from moodwatch.features import History


def without_wristband(study, patient_id):
    return History(patient_id, study.records(patient_id), Epochs.joined([]), np.empty(0, np.int64))
