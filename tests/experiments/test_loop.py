from dataclasses import replace

import numpy as np
import pytest
import torch

from moodwatch.errors import MoodwatchError
from moodwatch.experiments.loop import fit
from moodwatch.models import TrainingSchedule

SCHEDULE = TrainingSchedule(epochs=50, patience=3, batch_size=1, learning_rate=0.1, weight_decay=0)


def fit_toward_ten(validation_loss):
    model, done = torch.nn.Linear(1, 1, bias=False), []
    torch.nn.init.zeros_(model.weight)
    losses = fit(
        model,
        SCHEDULE,
        batches=lambda: [10.0],
        loss_of=lambda target: (model.weight - target).square().sum(),
        validation_loss=lambda: validation_loss(model.weight.item()),
        on_progress=done.append,
    )
    return model.weight.item(), len(losses), sum(done)


def test_training_stops_after_the_best_epoch_and_goes_back_to_it():
    weight, epochs, progress = fit_toward_ten(lambda weight: abs(weight - 0.5))
    assert weight == pytest.approx(0.5, abs=0.02)
    assert (epochs, progress) == (5 + SCHEDULE.patience, pytest.approx(1))


def test_a_run_that_diverges_gives_an_error_and_no_model():
    with pytest.raises(MoodwatchError, match="diverged"):
        fit_toward_ten(lambda weight: float("nan"))


def fit_noisy_line(checkpoint=None, stop_after_batches=None):
    torch.manual_seed(0)
    model, rng = torch.nn.Sequential(torch.nn.Dropout(0.3), torch.nn.Linear(4, 1)), np.random.default_rng(0)
    seen = []

    def loss_of(inputs):
        if len(seen) == stop_after_batches:
            raise KeyboardInterrupt
        seen.append(inputs)
        return (model(inputs) - inputs.sum(1, keepdim=True)).square().mean()

    losses = fit(
        model,
        replace(SCHEDULE, epochs=6, warmup_steps=8),
        batches=lambda: torch.tensor(rng.random((3, 5, 4), np.float32)),
        loss_of=loss_of,
        validation_loss=lambda: abs(model(torch.ones(4)).item() - 4),
        checkpoint=checkpoint,
        rng=rng,
    )
    return losses, model[1].weight.tolist(), len(seen)


def test_an_interrupted_run_goes_on_from_its_last_epoch_and_ends_the_same(tmp_path):
    checkpoint = tmp_path / "run.safetensors"
    with pytest.raises(KeyboardInterrupt):
        fit_noisy_line(checkpoint, stop_after_batches=7)
    losses, weights, batches = fit_noisy_line()
    assert fit_noisy_line(checkpoint) == (losses, weights, batches - 6)
    assert fit_noisy_line(checkpoint) == (losses, weights, 0)
