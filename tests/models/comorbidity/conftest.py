from dataclasses import replace

import pytest

import moodwatch
from moodwatch.experiments.comorbidity.train import Plan, train
from moodwatch.models.comorbidity import PRESETS, Selection, Thresholds, read_cohort
from moodwatch.models.comorbidity.presets import Architecture
from moodwatch.models.comorbidity.targets import state_target
from moodwatch.simulation import Recipe, write_study


@pytest.fixture(scope="session")
def hospital(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hospital")
    write_study(Recipe(patients=150, weeks=1, seed=0, clinic_only=True), folder)
    return moodwatch.read_study(folder)


@pytest.fixture(scope="session")
def admissions(hospital):
    return read_cohort(hospital, Selection())


@pytest.fixture(scope="session")
def tiny_plan():
    schedule = replace(PRESETS["compact"].schedule, epochs=5, learning_rate=0.03)
    preset = replace(PRESETS["compact"], architecture=Architecture(2, 8, 1, 8), schedule=schedule)
    return Plan(preset, Thresholds(20, 15), resamples=10)


@pytest.fixture(scope="session")
def comorbidity_bundle(admissions, tiny_plan, tmp_path_factory):
    folder = tmp_path_factory.mktemp("comorbidity")
    train(admissions, state_target(admissions), folder, tiny_plan)
    return folder
