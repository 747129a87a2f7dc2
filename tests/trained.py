"""Tiny trained models, each built once for a run. A test that needs none does not import torch."""

from dataclasses import replace
from functools import partial

import pytest

import moodwatch
from moodwatch import simulation
from moodwatch.experiments import (
    bdnet as bdnet_training,
    comorbidity as comorbidity_training,
    recurrence as recurrence_training,
)
from moodwatch.models import bdnet, comorbidity, recurrence

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "mood", "steady", "low", "elated", "hopeless", "."]


@pytest.fixture(scope="session")
def make_encoder(tmp_path_factory):
    """Saves a tiny BERT with random weights, so that these tests download nothing."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    def make(seed):
        folder = tmp_path_factory.mktemp("encoder")
        torch.manual_seed(seed)
        config = BertConfig(
            vocab_size=len(WORDS),
            hidden_size=16,
            num_hidden_layers=1,
            num_attention_heads=2,
            intermediate_size=16,
        )
        BertModel(config).save_pretrained(folder)
        BertTokenizer(vocab={word: index for index, word in enumerate(WORDS)}).save_pretrained(folder)
        return str(folder)

    return make


@pytest.fixture(scope="session")
def bdnet_study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    simulation.write_study(
        simulation.Recipe(patients=14, weeks=26, seed=49), folder
    )  # a seed with many onsets
    return moodwatch.read_study(folder)


@pytest.fixture(scope="session")
def tiny_preset(make_encoder):
    compact = bdnet.PRESETS["compact"]
    return replace(
        compact,
        architecture=replace(compact.architecture, members=2),
        schedule=replace(compact.schedule, epochs=2, batch_size=32),
        text_encoder=make_encoder(0),
    )


@pytest.fixture(scope="session")
def bdnet_bundle(bdnet_study, tiny_preset, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    from moodwatch.experiments.bdnet.trainer import train_bdnet

    train_bdnet(bdnet_training.BdNetJob(bdnet_study, folder, tiny_preset))
    return folder


@pytest.fixture(scope="session")
def hospital(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hospital")
    simulation.write_study(simulation.Recipe(patients=150, weeks=1, seed=0, clinic_only=True), folder)
    return moodwatch.read_study(folder)


@pytest.fixture(scope="session")
def admissions(hospital):
    return comorbidity.read_cohort(hospital, comorbidity.Selection())


@pytest.fixture(scope="session")
def tiny_plan():
    from moodwatch.models.comorbidity.settings import GatArchitecture

    schedule = replace(comorbidity.PRESETS["compact"].schedule, epochs=5, learning_rate=0.03)
    preset = replace(
        comorbidity.PRESETS["compact"], architecture=GatArchitecture(2, 8, 1, 8), schedule=schedule
    )
    return comorbidity_training.ComorbidityPlan(preset, comorbidity.GraphThresholds(20, 15), resamples=10)


@pytest.fixture(scope="session")
def comorbidity_bundle(admissions, tiny_plan, tmp_path_factory):
    folder = tmp_path_factory.mktemp("comorbidity")
    comorbidity_training.ComorbidityTrainer(
        admissions, comorbidity.state_target(admissions), tiny_plan
    ).train(folder)
    return folder


@pytest.fixture(scope="session")
def cohort_study(tmp_path_factory):
    from tests.models.recurrence.studies import write_cohort

    return moodwatch.read_study(write_cohort(tmp_path_factory.mktemp("cohort"), 120))


@pytest.fixture(scope="session")
def train_briefly(cohort_study):
    return partial(
        recurrence_training.train_recurrence,
        cohort_study,
        effort=recurrence.Effort((recurrence.PAPER_SETTING,), epochs=2),
    )


@pytest.fixture(scope="session")
def recurrence_bundle(train_briefly, tmp_path_factory):
    train_briefly(folder := tmp_path_factory.mktemp("bundle"))
    return folder


@pytest.fixture(scope="session")
def recurrence_model(recurrence_bundle):
    return moodwatch.load_model(recurrence_bundle)
