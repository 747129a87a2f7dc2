import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from moodwatch.errors import InputError
from moodwatch.experiments.bdnet import BdNetJob, split_study
from moodwatch.experiments.bdnet.baselines import Booster, weekly_summary
from moodwatch.experiments.bdnet.dataset import Dataset
from moodwatch.experiments.bdnet.days import DAY_TYPE
from moodwatch.experiments.bdnet.fitting import calibrate, fit_members, member_logits
from moodwatch.experiments.bdnet.trainer import train_bdnet
from moodwatch.experiments.jobs import unheard
from moodwatch.metrics import NEVER_US
from moodwatch.models import BUNDLE_FILES, CARD_FILE, MANIFEST_FILE, Scaling
from moodwatch.models.bdnet import PRESETS, BdNetScorer, Calibration, MemberLogits, window_type
from moodwatch.models.bundle_files import WEIGHTS_FILE
from moodwatch.times import DAY_US
from tests.experiments.bdnet.histories import without_wristband

COMPACT = PRESETS["compact"]
DIARY = replace(
    COMPACT,
    architecture=replace(COMPACT.architecture, members=1, branches=("diary",), epochs_per_step=2016),
    schedule=replace(COMPACT.schedule, epochs=4),
)


def days_at_risk(count):
    days = np.zeros(count, DAY_TYPE)
    days["time_us"], days["at_risk"], days["next_onset_us"] = np.arange(count) * DAY_US, True, NEVER_US
    days["rating"] = np.nan
    return days


@pytest.fixture(scope="module")
def planted():
    """A sign of either direction raises the odds of an onset in that direction."""
    rng = np.random.default_rng(0)
    days, windows = days_at_risk(24_000), np.zeros(24_000, window_type(DIARY.architecture))
    sign = rng.standard_normal(len(days))
    windows["daily_z"][..., :3] = sign[:, None, None]
    days["onset"] = (rng.random(len(days)) < expit(2 * np.abs(sign) - 6)) * np.where(sign > 0, 2, 1)
    days["sampled"] = (days["onset"] > 0) | (rng.random(len(days)) < DIARY.negative_share)
    days["patient"] = np.maximum(np.arange(len(days)) // 4000 - 3, 0)
    splits = {"a": "training", "b": "validation", "c": "test"}
    return Dataset([*splits], splits, days, 1, lambda rows: (windows[rows], np.zeros((len(rows), 8, 1))))


@pytest.fixture(scope="module")
def learned(planted, tmp_path_factory):
    model, _ = fit_members(planted, DIARY, [], 0, tmp_path_factory.mktemp("members"), unheard)
    return member_logits(model, planted, np.arange(len(planted.days)), unheard)


def test_a_member_learns_a_planted_sign_and_the_natural_rate_from_sampled_days(planted, learned):
    rows = planted.rows("test")
    logits, onset = learned.among(rows), planted.days["onset"][rows]
    assert roc_auc_score(onset > 0, logits.any_onset[0]) > 0.78
    assert expit(logits.any_onset).mean() == pytest.approx((onset > 0).mean(), rel=0.3)
    assert np.mean(logits.onset[0].argmax(axis=1)[onset > 0] + 1 == onset[onset > 0]) > 0.9


def test_a_student_follows_its_teacher_even_against_the_labels(planted, learned, tmp_path):
    unscaled, rows = (
        Calibration(state=Scaling(), onset=Scaling()),
        planted.rows("test"),
    )
    teacher = learned.forecast(unscaled)
    contrary = replace(teacher, manic_share=1 - teacher.manic_share)
    model, _ = fit_members(planted, DIARY, [], 1, tmp_path, unheard, contrary)
    student = member_logits(model, planted, rows, unheard).forecast(unscaled)
    assert np.corrcoef(student.risk, teacher.risk[rows])[0, 1] > 0.9
    assert np.mean((student.manic == contrary.manic[rows])[teacher.risk[rows] > 0.05]) > 0.9


def test_boosting_is_a_real_rival(planted):
    happened = planted.days["onset"][planted.rows("test")] > 0
    _, risk = Booster.on(weekly_summary, planted, DIARY.negative_share, 0).onset_risks()
    assert roc_auc_score(happened, risk) > 0.78
    assert risk.mean() == pytest.approx(happened.mean(), rel=0.3)


def test_a_bundle_holds_no_path_and_reports_on_patients_it_never_saw(bdnet_bundle, bdnet_study):
    assert {path.name for path in bdnet_bundle.iterdir()} == {*BUNDLE_FILES}
    manifest = json.loads((bdnet_bundle / MANIFEST_FILE).read_text())
    groups = [manifest["provenance"][f"{split}_patients"] for split in ("training", "validation", "test")]
    assert sorted(name for group in groups for name in group) == bdnet_study.patient_ids
    assert str(bdnet_study.path) not in json.dumps(manifest)
    rivals = {"gradient boosting", "self-reports alone", "the detector", "the true risk"}
    assert set(manifest["held_out"]["onset"]) == {"BD-Net", *rivals}
    assert manifest["held_out"]["prevalence"] < 0.1
    assert 6 < manifest["input_reference"]["sleep_hours"]["deciles"][4] < 9
    assert "Held-out simulated patients" in (bdnet_bundle / CARD_FILE).read_text()


def test_neither_test_patients_nor_an_interruption_shape_the_bundle(
    bdnet_study, tiny_preset, tmp_path, read_as
):
    read_as(without_wristband)
    first = train_bdnet(BdNetJob(bdnet_study, tmp_path / "a", tiny_preset))
    assert first.preset.architecture.branches == ("notes", "episodes", "diary")
    assert {"activity", "sleep_hours"} <= set(first.unseen_inputs)
    splits, built, trained = split_study(bdnet_study, 0), [], []

    def with_silent_test_patients(bdnet_study, name):
        built.append(name)
        history = without_wristband(bdnet_study, name)
        return replace(history, records=[]) if splits[name] == "test" else history

    def stop_in_the_second_member(stage, share):
        trained.append(share * (stage == "Training"))
        if sum(trained) > 0.7:
            raise KeyboardInterrupt

    def leave_a_note(stage, share):
        (job.out / "added-meanwhile.txt").touch()

    read_as(with_silent_test_patients)
    job = BdNetJob(bdnet_study, tmp_path / "b", tiny_preset)
    with pytest.raises(KeyboardInterrupt):
        train_bdnet(replace(job, on_progress=stop_in_the_second_member))
    with pytest.raises(InputError, match="training has not finished"):
        BdNetScorer.load(job.out)
    second = train_bdnet(replace(job, on_progress=leave_a_note))
    assert built == bdnet_study.patient_ids
    assert (tmp_path / "a" / WEIGHTS_FILE).read_bytes() == (tmp_path / "b" / WEIGHTS_FILE).read_bytes()
    assert (first.scaling, first.thresholds, second.held_out) == (second.scaling, second.thresholds, None)


def test_onsets_without_data_before_them_are_too_few(bdnet_study, tiny_preset, tmp_path, read_as):
    read_as(lambda *who: replace(without_wristband(*who), records=[]))
    job = BdNetJob(bdnet_study, tmp_path, tiny_preset)
    with pytest.raises(InputError, match="too few onsets to train on: the training patients have 0"):
        train_bdnet(job)
    assert not any(tmp_path.iterdir())


def test_abstention_meets_the_coverage_unless_the_papers_thresholds_are_asked_for():
    rng, days = np.random.default_rng(0), days_at_risk(1000)
    logits = MemberLogits(2 * rng.standard_normal((1, 1000, 5)), rng.normal(-4, 1, (1, 1000, 2)))
    days["state"], days["onset"] = (
        (logits.state[0] + rng.gumbel(size=(1000, 5))).argmax(1),
        rng.random(1000) < 0.03,
    )
    scaling, fitted = calibrate(days, logits, replace(COMPACT, coverage=0.8))
    assert np.mean(logits.forecast(scaling).entropy_nats <= fitted.abstain_entropy_nats) == pytest.approx(0.8)
    _, fixed = calibrate(days, logits, replace(COMPACT, paper_thresholds=True))
    assert (fixed.abstain_entropy_nats, fixed.alert_probability) == (0.45, 0.55)
