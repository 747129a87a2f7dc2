from functools import partial

import pytest

from moodwatch.experiments.recurrence.train import train
from moodwatch.io import read_study
from moodwatch.models.recurrence import PAPER_SETTING, Effort, RecurrenceModel
from tests.models.recurrence.studies import write_cohort


@pytest.fixture(scope="session")
def cohort_study(tmp_path_factory):
    return read_study(write_cohort(tmp_path_factory.mktemp("cohort"), 120))


@pytest.fixture(scope="session")
def train_briefly(cohort_study):
    return partial(train, cohort_study, cohort_study.epochs, effort=Effort((PAPER_SETTING,), epochs=2))


@pytest.fixture(scope="session")
def recurrence_bundle(train_briefly, tmp_path_factory):
    train_briefly(folder := tmp_path_factory.mktemp("bundle"))
    return folder


@pytest.fixture(scope="session")
def estimator(recurrence_bundle):
    return RecurrenceModel.load(recurrence_bundle)
