import numpy as np
import pytest
from scipy.special import expit

from moodwatch.metrics.statistics import ece
from moodwatch.models import Scaling


def test_the_temperature_undoes_overconfidence():
    rng = np.random.default_rng(0)
    honest = 2 * rng.standard_normal((20_000, 5))
    labels, overconfident = (honest + rng.gumbel(size=honest.shape)).argmax(axis=1), 3 * honest[None]
    scaling = Scaling.fit_classes(overconfident, labels)
    assert scaling.temperature == pytest.approx(3, rel=0.03)
    assert ece(labels, Scaling().probabilities(overconfident)).value() > 0.15
    assert ece(labels, scaling.probabilities(overconfident)).value() < 0.015


def test_risk_scaling_recovers_the_slope_and_the_rate_of_a_rare_event():
    rng = np.random.default_rng(0)
    honest = rng.normal(-4, 1.5, 50_000)
    happened = rng.random(len(honest)) < expit(honest)
    scaling = Scaling.fit_odds(2 * (honest[None] + 1), happened)
    assert (scaling.temperature, *scaling.offsets) == pytest.approx((2, -1), abs=0.1)


@pytest.mark.parametrize("prior", [[0.9, 0.1], [0.8, 0.15, 0.05]])
def test_calibration_undoes_class_weights(prior):
    labels = np.repeat(np.arange(len(prior)), np.multiply(prior, 200).astype(int))
    balanced = np.zeros((2, len(labels), len(prior)))
    probabilities = Scaling.fit_classes(balanced, labels, np.array(prior)).probabilities(balanced)
    assert probabilities[0] == pytest.approx(prior, abs=0.01)
