from dataclasses import replace

import pytest
import torch
from transformers import BertConfig, BertModel, BertTokenizer

import moodwatch
from moodwatch.experiments.bdnet import Job
from moodwatch.experiments.bdnet.train import train
from moodwatch.features import study_history
from moodwatch.models.bdnet import PRESETS
from moodwatch.simulation import Recipe, read_true_risk, write_study

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "mood", "steady", "low", "elated", "hopeless", "."]


@pytest.fixture(scope="session")
def make_encoder(tmp_path_factory):
    """Saves a tiny BERT with random weights, so that these tests download nothing."""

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
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    write_study(Recipe(patients=14, weeks=26, seed=49), folder)  # a seed with many onsets
    return moodwatch.read_study(folder)


@pytest.fixture(scope="session")
def tiny_preset(make_encoder):
    compact = PRESETS["compact"]
    return replace(
        compact,
        architecture=replace(compact.architecture, members=2),
        schedule=replace(compact.schedule, epochs=2, batch_size=32),
        text_encoder=make_encoder(0),
    )


@pytest.fixture(scope="session")
def bundle(study, tiny_preset, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    train(Job(study, study_history, folder, tiny_preset, true_risk=read_true_risk(study.path)))
    return folder
