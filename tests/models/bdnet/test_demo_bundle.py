"""The bundle that ships fits this release, and copes with real patients who lack most of its inputs."""

import shutil
from pathlib import Path

import numpy as np

import moodwatch
import moodwatch_services
from moodwatch.experiments.bdnet.days import label_days
from moodwatch.features import WEEK_US, WeekBuilder, study_history
from moodwatch.models.bdnet import BdNetScorer

BUNDLE = Path(moodwatch_services.__file__).with_name("demo_bundle")


def test_it_is_small_and_knows_that_it_is_simulated():
    assert sum(file.stat().st_size for file in BUNDLE.iterdir()) < 5_000_000
    assert BdNetScorer.load(BUNDLE).info.trained_on_simulated


def risks_in(study):
    scorer, risks = BdNetScorer.load(BUNDLE), []
    for patient_id in study.patient_ids[:8]:
        history = study_history(study, patient_id)
        builder, noons_us = WeekBuilder(history), label_days(history)["time_us"]
        # Labels stop a week short of the data, and scores need not.
        weeks = map(builder.week_at, (noons_us + WEEK_US).tolist())
        risks += [p.onset_risk for p in scorer.predict([week for week in weeks if not week.shortfall])]
    return np.array(risks)


def test_real_daily_summaries_and_self_reports_get_plausible_risks(real_data):
    risks = risks_in(moodwatch.read_study(real_data / "studies" / "digibp"))
    assert len(risks) > 100
    assert 0.002 < np.median(risks) < 0.05
    assert 2 * np.median(risks) < risks.max() < 0.6


def test_real_actigraphy_alone_gets_plausible_risks(real_data, tmp_path):
    for recording in sorted((real_data / "actigraphy" / "depresjon" / "condition").iterdir())[:4]:
        (tmp_path / "recordings" / recording.stem).mkdir(parents=True)
        shutil.copy(recording, tmp_path / "recordings" / recording.stem)
    risks = risks_in(moodwatch.read_study(tmp_path, "Europe/Oslo"))
    assert len(set(risks)) > 10
    assert 0.002 < risks.min() < risks.max() < 0.3
