import numpy as np
import pytest
from scipy.stats import binomtest, norm
from sklearn import metrics as reference

from moodwatch.metrics import Bootstrap, Estimate, curves, delong_p, holm, mcnemar_p, statistics

rng = np.random.default_rng(0)
ROWS = 300
PATIENT = rng.integers(20, size=ROWS)
HAPPENED = rng.random(ROWS) < 0.3
RISK = np.round(np.clip(0.3 + 0.2 * HAPPENED + rng.normal(0, 0.15, ROWS), 0.05, 0.95), 1)  # many ties
FLAGGED = RISK >= 0.5
LABELS = rng.integers(3, size=ROWS)
CLASSES = rng.dirichlet(np.ones(3), ROWS)


@pytest.mark.parametrize(
    ("ours", "theirs", "inputs", "options"),
    [
        (statistics.auroc, reference.roc_auc_score, (HAPPENED, RISK), {}),
        (statistics.auprc, reference.average_precision_score, (HAPPENED, RISK), {}),
        (statistics.brier, reference.brier_score_loss, (HAPPENED, RISK), {}),
        (statistics.brier, reference.brier_score_loss, (LABELS, CLASSES), {}),
        (statistics.log_loss, reference.log_loss, (HAPPENED, RISK), {}),
        (statistics.log_loss, reference.log_loss, (LABELS, CLASSES), {}),
        (statistics.mcc, reference.matthews_corrcoef, (HAPPENED, FLAGGED), {}),
        (statistics.ppv, reference.precision_score, (HAPPENED, FLAGGED), {}),
        (statistics.npv, reference.precision_score, (HAPPENED, FLAGGED), {"pos_label": False}),
        (statistics.sensitivity, reference.recall_score, (HAPPENED, FLAGGED), {}),
        (statistics.specificity, reference.recall_score, (HAPPENED, FLAGGED), {"pos_label": False}),
        (statistics.macro_f1, reference.f1_score, (LABELS, CLASSES.argmax(axis=1)), {"average": "macro"}),
        (statistics.macro_auroc, reference.roc_auc_score, (LABELS, CLASSES), {"multi_class": "ovr"}),
    ],
)
def test_a_metric_and_its_interval_equal_scikit_learns(ours, theirs, inputs, options):
    sample = Bootstrap(PATIENT, resamples=5)
    slow = statistics.weighted(lambda weights: theirs(*inputs, sample_weight=weights, **options), ROWS)
    assert vars(sample.estimate(ours(*inputs))) == pytest.approx(vars(sample.estimate(slow)))


def test_a_median_skips_what_is_unknown_and_among_keeps_to_its_rows():
    values = np.array([4, np.nan, 1, 9, 2.0])
    assert statistics.median(values).value() == 3
    assert statistics.among(values > 1, statistics.median(values)).value() == 4
    assert statistics.median(values[1:2]).value() is None


def test_calibration_error_and_net_benefit_by_hand():
    happened, risk = np.array([True, False, True, True]), np.array([0.1, 0.1, 0.9, 0.9])
    assert statistics.ece(happened, risk).value() == pytest.approx((0.4 + 0.1) / 2)
    assert curves.reliability(happened, risk).observed.tolist() == [0.5, 1]
    assert curves.decision_curve(happened, risk, np.array([0.05, 0.5])).y == pytest.approx(
        [(3 - 1 / 19) / 4, 0.5]
    )
    assert curves.risk_coverage(happened, 1 - risk).y.tolist() == [0, 0.25]


def test_the_banded_roc_curve_lies_on_scikit_learns():
    banded = curves.roc_with_band(HAPPENED, RISK, Bootstrap(PATIENT, resamples=50))
    assert banded.y == pytest.approx(np.interp(banded.x, *reference.roc_curve(HAPPENED, RISK)[:2]))
    assert (banded.low < banded.high)[5:15].all()


def test_repeating_a_patients_rows_does_not_narrow_the_interval():
    values = rng.normal(size=30)
    once = Bootstrap(np.arange(30)).estimate(statistics.mean(values))
    often = Bootstrap(np.arange(30).repeat(50)).estimate(statistics.mean(values.repeat(50)))
    assert vars(often) == pytest.approx(vars(once))
    assert once.high - once.low == pytest.approx(2 * 1.96 * values.std() / np.sqrt(30), rel=0.1)


def test_what_the_data_cannot_give_is_none():
    assert Bootstrap(PATIENT).estimate(statistics.auroc(HAPPENED & False, RISK)) == Estimate(None)
    assert Bootstrap(["a", "a"]).estimate(statistics.mean([0, 1])) == Estimate(0.5)
    assert Bootstrap([]).estimate(statistics.auprc(HAPPENED[:0], RISK[:0])) == Estimate(None)


def test_a_difference_is_paired():
    sample = Bootstrap(PATIENT)
    assert sample.difference(statistics.mean(RISK + 0.001), statistics.mean(RISK)).p_value < 0.01
    assert sample.difference(statistics.mean(RISK), statistics.mean(RISK)).p_value == 1


def test_delong_equals_its_definition_over_all_pairs():
    other = RISK + rng.normal(0, 0.1, ROWS)
    wins = [(np.sign(risk[HAPPENED, None] - risk[~HAPPENED]) + 1) / 2 for risk in (RISK, other)]
    gap = wins[0] - wins[1]
    variance = sum(gap.mean(axis).var(ddof=1) / gap.shape[1 - axis] for axis in (0, 1))
    assert delong_p(HAPPENED, RISK, other) == pytest.approx(2 * norm.sf(abs(gap.mean()) / variance**0.5))


def test_mcnemar_counts_only_disagreements_and_holm_skips_what_is_unknown():
    first = np.arange(20) < 12
    assert mcnemar_p(first, np.arange(20) < 4) == pytest.approx(binomtest(0, 8).pvalue)
    assert holm([0.04, None, 0.01]) == [0.04, None, 0.02]
