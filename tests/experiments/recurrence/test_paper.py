import json
from dataclasses import replace
from math import log

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from moodwatch.experiments import recurrence
from moodwatch.experiments.recurrence import ReproductionPlan
from moodwatch.experiments.recurrence.paper import reproduction, worlds
from moodwatch.experiments.recurrence.paper.claims import judge
from moodwatch.experiments.recurrence.paper.entrants import run_entrant
from moodwatch.experiments.recurrence.paper.findings import auc_of, bic, log10_bayes_factor, oracle_auc, waic
from moodwatch.experiments.recurrence.paper.worlds import Trial, build_world
from moodwatch.metrics.statistics import ece
from moodwatch.models.recurrence import PAPER_SETTING, Effort, RecurrenceModel
from tests.models.recurrence.studies import run

TINY = ReproductionPlan(
    Effort((PAPER_SETTING,), epochs=1), splits=2, patients=90, fresh_patients=200, resamples=20
)


@pytest.fixture(scope="module")
def reproduced(tmp_path_factory):
    out = tmp_path_factory.mktemp("reproduced")
    found, write_up = [], reproduction.write_up

    def write_and_keep(*arguments):
        found.extend(write_up(*arguments))
        return found

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recurrence, "ReproductionPlan", lambda *_, **__: TINY)
        patch.setattr(reproduction, "cpu_count", lambda: 1)
        patch.setattr(reproduction, "write_up", write_and_keep)
        assert "It beats all five comparators" in run("reproduce", "--out", out).stdout
    return out, found[0]


@pytest.mark.parametrize("rule", [worlds.RELATIONS_MATTER, worlds.RELATIONS_IDLE])
def test_the_constants_give_the_stated_prevalence_and_ceiling(rule):
    people = worlds.draw_population(20_000, np.random.default_rng(1), rule)
    assert people.true_risk.mean() == pytest.approx(0.314, abs=0.005)
    assert roc_auc_score(people.recurred, people.true_risk) == pytest.approx(0.85, abs=0.01)
    assert set(people.courses.present.sum(axis=1)) == set(range(4, 11))


def test_the_papers_split_and_a_served_model_near_the_true_risk():
    plan = ReproductionPlan(Effort((PAPER_SETTING,)))
    world = build_world(plan, Trial())
    sizes = {group: (len(own.recurred), own.recurred.sum()) for group, own in world.cases.items()}
    assert sizes == {
        "training": (490, 154),
        "validation": (105, 33),
        "test": (105, 33),
        "fresh": (20_000, 6280),
    }
    logistic = run_entrant(plan, Trial(), "logistic")
    assert 0 < oracle_auc(world) - auc_of(logistic, world, "fresh") < 0.03
    assert ece(world.cases["fresh"].recurred, logistic.risk("fresh")).value() < 0.04


def test_the_rgcn_learns_from_relations_that_the_mlp_cannot_see():
    plan = ReproductionPlan(Effort((PAPER_SETTING,), epochs=12), fresh_patients=2000)
    rgcn, mlp = (
        auc_of(run_entrant(plan, Trial(), name), build_world(plan, Trial()), "fresh")
        for name in ("rgcn", "mlp")
    )
    assert rgcn > mlp + 0.02 > 0.65


def test_the_outputs_agree_with_one_another(reproduced):
    out, findings = reproduced
    figures, page = json.loads((out / "metrics.json").read_text()), (out / "report.html").read_text()
    assert figures["served_auc"] == figures["scores"]["fresh"][figures["served"]]["auc"]["value"]
    assert RecurrenceModel.load(out / "bundle").manifest.served == findings.served
    for name in ("oracle_auc", "served_auc", "rgcn_auc"):
        assert f"{figures[name]:.3f}" in page
    assert "0.822" in page
    assert page.count("<svg") == 14
    assert findings.repeats[0].test_auc != findings.repeats[1].test_auc


@pytest.mark.parametrize(("auc", "verdict"), [(0.82, "Holds"), (0.77, "In part"), (0.74, "Does not hold")])
def test_verdicts_follow_the_figures(reproduced, auc, verdict):
    _, findings = reproduced
    repeats = [
        replace(r, fresh_auc=dict.fromkeys(r.fresh_auc, 0.74) | {"rgcn": auc}) for r in findings.repeats
    ]
    [lead] = [claim for claim in judge(replace(findings, repeats=repeats)) if "0.08" in claim.claim]
    assert lead.verdict == verdict


def test_the_information_criteria():
    recurred, agreed = np.array([True, False]), np.full((3, 2), 0.5)
    assert bic(agreed, recurred, 5) == pytest.approx(4 * log(2) + 5 * log(2))
    assert waic(agreed, recurred) == pytest.approx(4 * log(2))
    assert waic(agreed + np.array([[-0.2], [0], [0.2]]), recurred) > 4 * log(2) + 0.5
    assert log10_bayes_factor(300, 300 + 4 * log(10)) == pytest.approx(2)
