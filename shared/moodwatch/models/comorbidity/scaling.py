"""From the logits of several passes to calibrated probabilities, and how much the passes disagree."""

import numpy as np
from scipy.special import softmax

from moodwatch.arrays import Float64s, Int64s
from moodwatch.evaluation import metrics
from moodwatch.models.bundles import Part
from moodwatch.models.calibration import fit_risk_scaling, fit_temperature


class Scaling(Part):
    temperature: float
    offsets: list[float]

    @classmethod
    def fit(cls, logits: Float64s, labels: Int64s, prior: Float64s | None = None) -> "Scaling":
        """From validation logits of (passes, cases, classes).

        Give the `prior` if classes were weighted: that taught the model that all are equally common.
        """
        if logits.shape[-1] == 2:
            temperature, shift = fit_risk_scaling(logits[..., 1] - logits[..., 0], labels == 1)
            return cls(temperature=temperature, offsets=[0, shift])
        offsets = np.zeros(logits.shape[-1]) if prior is None else np.log(prior)
        temperature = fit_temperature(logits + offsets, labels)
        return cls(temperature=temperature, offsets=(offsets / temperature).tolist())

    def log_loss(self, logits: Float64s, labels: Int64s) -> float:
        loss = metrics.log_loss(labels, self.summarize(logits)[0]).value()
        return np.inf if loss is None else loss

    def summarize(self, logits: Float64s) -> tuple[Float64s, Float64s]:
        """The mean probabilities, and sigma: the SD over passes of the likeliest class's probability."""
        passes = softmax(logits / self.temperature + self.offsets, axis=-1)
        probabilities = passes.mean(axis=0)
        return probabilities, passes[:, np.arange(len(probabilities)), probabilities.argmax(axis=1)].std(
            axis=0
        )
