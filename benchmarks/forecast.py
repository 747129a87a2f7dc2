"""BD-Net's `compact` preset against the cheap baselines, on enough simulated patients to tell them apart.

It learns from as many patients as a study of 200 gives it, and is tested on 500 more. Only 15% of their days
without an onset are scored, and weighted back to the natural rate. It takes about ten minutes.
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import moodwatch
from moodwatch.experiments.bdnet import BdNetJob
from moodwatch.experiments.bdnet.baselines import SUMMARIES, Booster
from moodwatch.experiments.bdnet.dataset import count_onsets
from moodwatch.experiments.bdnet.days import NO_ONSET, natural_weights
from moodwatch.experiments.bdnet.fitting import calibrate, fit_members, member_logits
from moodwatch.experiments.bdnet.held_out import true_risks
from moodwatch.experiments.jobs import unheard
from moodwatch.metrics import Bootstrap, Metric, statistics
from moodwatch.models.bdnet import PRESETS
from moodwatch.reports import as_json
from moodwatch.simulation import Recipe, read_true_risk, write_study

TRAINING, VALIDATION = 140, 30
PRESET = PRESETS["compact"]


def measure(folder, tested, seed, null):
    write_study(Recipe(TRAINING + VALIDATION + tested, weeks=52, seed=seed, null=null), folder / "study")
    study = moodwatch.read_study(folder / "study")
    job = BdNetJob(study, folder, PRESET)
    roles = ["training"] * TRAINING + ["validation"] * VALIDATION + ["test"] * tested
    splits = dict(zip(study.patient_ids, roles, strict=True))
    # Built as training patients are, the test patients keep only their sampled days.
    built_as = {name: split.replace("test", "training") for name, split in splits.items()}
    data = job.dataset(built_as, folder / "weeks").split_as(splits)
    model, _ = fit_members(data, PRESET, job.unseen_inputs(data), 0, folder / "members", unheard)
    validation, test = data.rows("validation"), data.rows("test")
    scaling, _ = calibrate(data.days[validation], member_logits(model, data, validation, unheard), PRESET)
    forecast, days = member_logits(model, data, test, unheard).forecast(scaling), data.days[test]
    risks = {
        "BD-Net": forecast.risk,
        **{
            name: Booster.on(f, data, PRESET.negative_share, 0).onset_risks()[1]
            for name, f in SUMMARIES.items()
        },
        "the detector": days["detector_risk"],
        "the true risk": true_risks(data, days, read_true_risk(study.path)),
    }

    weights, at_risk = natural_weights(days, PRESET.negative_share), days["at_risk"]

    def naturally(metric, rows=slice(None)):
        return Metric(metric.parts.multiply(weights[rows, None]).tocsr(), metric.from_sums)

    happened, patients = days["onset"][at_risk] != NO_ONSET, Bootstrap(days["patient"][at_risk])
    auprc = {
        name: naturally(statistics.auprc(happened, risk[at_risk]), at_risk) for name, risk in risks.items()
    }
    return {
        "simulated": True,
        "test_onsets": count_onsets(days),
        "prevalence": np.average(happened, weights=weights[at_risk]),
        "onset": {
            name: {
                "auroc": patients.estimate(statistics.auroc(happened, risk[at_risk])),
                "auprc": patients.estimate(auprc[name]),
                "bdnet_ahead_by": patients.difference(auprc["BD-Net"], auprc[name]),
            }
            for name, risk in risks.items()
        },
        "state_ece": naturally(statistics.ece(days["state"], forecast.states)).value(),
        "state_accuracy": np.average(forecast.states.argmax(axis=1) == days["state"], weights=weights),
        "persistence_accuracy": np.average(days["known_state"] == days["state"], weights=weights),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tested", type=int, default=500)
    parser.add_argument("--seed", type=int, default=11)
    parser.add_argument("--null", action="store_true")
    with TemporaryDirectory() as scratch:
        print(json.dumps(json.loads(as_json(measure(Path(scratch), **vars(parser.parse_args()))))))
