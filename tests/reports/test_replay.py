"""Replays of small studies whose right figures are plain to see."""

import io
import json
import re
from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

import moodwatch
from moodwatch.errors import InputError
from moodwatch.features import MEASURE_COLUMN, study_history
from moodwatch.io import read_study
from moodwatch.metrics import STATES
from moodwatch.models import Detector, Prediction, ScorerInfo
from moodwatch.pipeline import Rules
from moodwatch.pipeline.history import replay_patient
from moodwatch.reports import figures
from moodwatch.times import YEAR_DAYS
from tests.timelines import at, at_us, reports

DAYS = 60
# When each patient's mood is high, and when they become manic.
PATIENTS = {
    "caught": (range(35, 40), 40),
    "missed": ((), 40),
    "false": (range(20, 23), None),
    "seen": ((), 30),
}


class MoodReader:
    """Alerts on a day of high mood, and forecasts the state on record unless it abstains."""

    info = ScorerInfo("mood-reader", "probability", 0.5, training_patients=frozenset({"seen", "elsewhere"}))

    def predict(self, weeks):
        return [self._predict(week) for week in weeks]

    def _predict(self, week):
        is_high = week.daily[-1, MEASURE_COLUMN["mood"]] > 80
        state = "manic" if week.episodes and not week.episodes[-1].end else "euthymic"
        states = {name: 0.8 if name == state else 0.05 for name in STATES}
        return Prediction(0.9 if is_high else 0.1, "manic", (), bool(is_high), None, states, 0.5 + is_high)


def tables():
    ema, episodes, ratings = [], [], []
    for name, (high, onset) in PATIENTS.items():
        for day in range(DAYS):
            ema += [(name, k.event.time, k.event.mood) for k in reports([day], 90 if day in high else 50)]
        episodes += [(name, at(onset), at(onset + 10), "manic")] if onset else []
        for day in range(0, DAYS, 7):
            ratings.append((name, at(day), 25 if onset and onset <= day < onset + 10 else 1, 1))
    return {
        "patients": pd.DataFrame({"patient_id": list(PATIENTS), "timezone": "UTC", "site": ["<i>", *"bbb"]}),
        "ema": pd.DataFrame(ema, columns=["patient_id", "time", "mood"]),
        "episodes": pd.DataFrame(episodes, columns=["patient_id", "start", "end", "polarity"]),
        "assessments": pd.DataFrame(ratings, columns=["patient_id", "time", "ymrs", "hamd"]),
        # The site leaves these patients to the model.
        "limit_changes": pd.DataFrame(
            {
                "patient_id": None,
                "time": at(0),
                "limit": ["high_mood", "ymrs"],
                "off": True,
                "by": "a",
                "note": "b",
            }
        ),
    }


def write(folder, frames):
    for name, frame in frames.items():
        frame.to_csv(folder / f"{name}.csv", index=False)
    return read_study(folder)


@pytest.fixture(scope="module")
def replay(tmp_path_factory):
    def run(*left_out, model=None, frames=None, drawn=True, held_out_only=False):
        folder = tmp_path_factory.mktemp("study")
        study = write(
            folder, {name: own for name, own in (frames or tables()).items() if name not in left_out}
        )
        with pytest.MonkeyPatch.context() as patch:
            if not drawn:
                patch.setattr(figures, "as_svg", lambda *_: "")
            moodwatch.replay(study, model or MoodReader(), out=folder / "out", held_out=held_out_only)
        files = {path.name: path.read_text() for path in (folder / "out").iterdir()}
        return json.loads(files["metrics.json"]), files

    return run


@pytest.fixture(scope="module")
def labelled(replay):
    return replay()


def test_onsets_are_counted_on_held_out_patients_beside_the_baselines(labelled):
    metrics, files = labelled
    onsets = metrics["onsets"]
    assert (metrics["patients"], onsets["patients"], onsets["count"], onsets["caught"]) == (4, 3, 2, 1)
    assert (onsets["median_lead_time_days"], onsets["false_alerts"]) == (4.5, 1)
    # Scores begin on day 10. Two patients are well until day 40, and one can be judged until day 44.
    assert onsets["false_alerts_per_patient_year"] == pytest.approx(YEAR_DAYS / (30 + 30 + 35))
    methods = onsets["methods"]
    assert methods["random"]["sensitivity"]["value"] == pytest.approx(1 - (1 - 2 / 95) ** 14)
    assert methods["detector"]["sensitivity"]["value"] == 0.5
    assert methods["model"]["sensitivity"]["low"] < 0.1 < 0.9 < methods["model"]["sensitivity"]["high"]
    assert onsets["by_polarity"]["manic"]["caught_with_this_polarity"] == 1
    assert "1 of 4 patients have the id of someone who was used to train" in files["report.html"]


def test_the_sweep_at_the_threshold_in_use_is_the_replay(labelled):
    metrics, _ = labelled
    [step] = [step for step in metrics["thresholds"]["model"] if step["in_use"]]
    for figure in ("sensitivity", "false_alerts_per_patient_year"):
        assert step[figure] == metrics["onsets"]["methods"]["model"][figure]


def test_predictive_values_are_at_natural_prevalence_with_the_sampled_ones_beside(labelled):
    daily = labelled[0]["daily"]
    assert (daily["days_at_risk"], daily["days_before_an_onset"]) == (30 + 30 + 42, 14)
    assert daily["ppv"]["value"] == 5 / 8
    assert daily["npv"]["value"] == 85 / 94
    assert daily["ppv_sampled_2_to_1"]["value"] == pytest.approx(5 / (5 + 3 * 14 / 65))


def test_states_are_scored_three_ways_and_transitions_apart(labelled):
    states = labelled[0]["states"]
    everything, changing = states["all_weeks"], states["transition_weeks"]
    assert (everything["days"], changing["days"]) == (3 * 42, 28)
    model = {name: figure["value"] for name, figure in everything["model"].items()}
    assert model["accuracy"] == everything["state_on_record"]["accuracy"]["value"] == 98 / 126
    assert model["covered_accuracy"] == 95 / 118
    assert model["accuracy_with_abstentions_as_errors"] == 95 / 126
    assert changing["model"]["accuracy"]["value"] == 0
    assert states["confusion"][STATES.index("manic")] == [14, 0, 0, 6, 0]
    assert {own["test"] for own in labelled[0]["comparisons"]} == {None, "DeLong", "McNemar"}


def test_the_report_loads_nothing_and_keeps_text_as_text(labelled):
    metrics, files = labelled
    report = files["report.html"]
    assert {name: own["onsets"] for name, own in metrics["subgroups"]["site"].items()} == {"<i>": 1, "b": 1}
    assert "&lt;i&gt;" in report
    assert not re.search(r'<i>|<script|<link|src=|href="[^#]|url\([^#]', report)
    assert report.count('aria-label="Risk over time"') == len(PATIENTS)
    assert [report.count(f'class="{mark}" x=') for mark in ("true", "false", "manic")] == [1, 1, 3]


def test_with_only_ratings_an_onset_is_an_interval(replay):
    metrics, files = replay("episodes", drawn=False)
    model = metrics["onsets"]["methods"]["model"]
    assert (metrics["labels"], metrics["onsets"]["count"], metrics["ratings"]["manic"]) == ("ratings", 2, 5)
    # The alert came on day 35 at noon, between a well rating that morning and a manic one on day 42.
    assert [model[f"{bound}median_lead_time_days"]["value"] for bound in ("least_", "")] == [-0.5, 6.5]
    assert [model[f"{bound}sensitivity"]["value"] for bound in ("least_", "")] == [0, 0.5]
    assert files["report.html"].count('class="interval"') == 3


def test_a_few_well_days_do_not_decide_which_thresholds_are_offered(replay):
    frames = tables()
    frames["assessments"] = frames["assessments"].query("patient_id == 'missed'")[:5]
    metrics, _ = replay("episodes", frames=frames, drawn=False)
    assert [step["threshold"] for step in metrics["thresholds"]["model"]][:1] == [0.9]


def test_without_labels_there_is_still_coverage_and_burden(replay):
    metrics, files = replay("episodes", "assessments")
    assert metrics["onsets"] is metrics["states"] is None
    assert metrics["coverage"]["scored_share"] == 50 / 60
    assert metrics["burden"]["model"]["value"] == pytest.approx(2 / 150 * YEAR_DAYS)
    assert "cannot be called true or false" in files["report.html"]


def test_with_the_default_limits_their_alerts_are_listed_and_counted_apart(replay, labelled):
    metrics, files = replay("limit_changes", drawn=False)
    onsets, limits = metrics["onsets"], metrics["safety_limits"]
    assert (onsets["caught"], onsets["false_alerts"], labelled[0]["safety_limits"]["alerts"]) == (1, 1, 0)
    # Ratings on day 42 show the two held-out onsets of day 40.
    assert [limits["onsets"][name] for name in ("noticed", "median_days_after_onset")] == [2, 2]
    rows = pd.read_csv(io.StringIO(files["alerts.csv"]), keep_default_na=False)
    rows = rows.query("patient_id == 'caught' and kind == 'onset'")
    assert rows[["round", "limit", "lead_time_days"]].to_numpy().tolist() == [
        [1, "", "4.5"],
        [2, "high_mood", ""],
        [3, "ymrs; high_mood", ""],
    ]
    [step] = [step for step in metrics["thresholds"]["model"] if step["in_use"]]
    assert step["alerts_per_patient_year"] == metrics["burden"]["model"]


def test_an_onset_during_a_pause_is_no_miss_and_one_after_it_counts_once(replay):
    changes = [("caught", 30, "paused"), ("caught", 33, "active"), ("missed", 38, "paused")]
    enrollments = pd.DataFrame(
        [(who, at(day), to) for who, day, to in changes], columns=["patient_id", "time", "status"]
    )
    onsets = replay(frames=tables() | {"enrollments": enrollments}, drawn=False)[0]["onsets"]
    assert (onsets["count"], onsets["caught"], onsets["false_alerts"]) == (1, 1, 1)


class RisingRisk(MoodReader):
    """Alerts on day 15 and stays high. High mood then triples the odds."""

    def _predict(self, week):
        risk = (
            0.1 if week.time_us < at_us(15) else 0.9 if week.daily[-1, MEASURE_COLUMN["mood"]] > 80 else 0.6
        )
        return Prediction(risk, "manic", ())


def test_an_alert_that_pages_again_counts_again_for_and_against(replay):
    metrics, files = replay(model=RisingRisk(), drawn=False)
    onsets = metrics["onsets"]
    # Three alerts on day 15 are false. One opens again on day 35, before an onset, and one on day 20.
    assert (metrics["onset_alerts_reopened"], onsets["caught"], onsets["false_alerts"]) == (2, 1, 3 + 1)
    listed = pd.read_csv(io.StringIO(files["alerts.csv"])).query("patient_id == 'caught' and kind == 'onset'")
    assert listed["time"].map(pd.Timestamp).tolist()[:2] == [at(15, 12), at(35, 12)]
    assert listed["lead_time_days"].fillna(0).tolist()[:2] == [0, onsets["median_lead_time_days"]] == [0, 4.5]
    [step] = [step for step in metrics["thresholds"]["model"] if step["in_use"]]
    for figure in ("sensitivity", "false_alerts_per_patient_year"):
        assert step[figure] == onsets["methods"]["model"][figure]


def test_skipping_the_training_patients_changes_no_figure_on_the_model(replay, labelled):
    metrics, files = replay(held_out_only=True, drawn=False)
    assert (metrics["patients"], "seen" in files["scores.csv"]) == (3, False)
    for section in ("onsets", "daily", "states", "thresholds", "comparisons", "subgroups"):
        assert metrics[section] == labelled[0][section]


def test_a_study_of_training_patients_gets_no_figure_on_the_model(replay):
    model = MoodReader()
    model.info = replace(model.info, training_patients=frozenset(PATIENTS))
    metrics, files = replay(model=model)
    assert [metrics[name] for name in ("onsets", "daily", "states", "thresholds", "subgroups")] == [None] * 5
    assert "onsets caught" not in files["report.html"].lower()
    with pytest.raises(InputError, match="nobody but patients who were used to train"):
        replay(model=model, held_out_only=True)


def scores_until(study, day):
    history = study_history(study, "caught")
    return replay_patient(history, at_us(day), Detector(), Rules("replay"))


@settings(max_examples=8)
@given(day=st.floats(12, 55), random=st.randoms(use_true_random=True))
def test_no_score_depends_on_later_rows_nor_on_the_order_or_repetition_of_rows(tmp_path_factory, day, random):
    frames, cut, seed = tables(), at(day), random.randrange(2**32)
    expected, _ = scores_until(write(tmp_path_factory.mktemp("plain"), frames), day)

    ema, episodes = frames["ema"], frames["episodes"]
    ema.loc[ema["time"] > cut, "mood"] = random.uniform(0, 100)
    ema = ema.drop(ema[ema["time"] > cut].sample(frac=0.5, random_state=seed).index)
    corrections = ema[ema["time"] <= cut].assign(mood=0, known_at=cut + pd.Timedelta(seconds=1))
    episodes.loc[episodes["end"] > cut, "end"] += pd.Timedelta(days=3)
    hindsight = episodes[:1].assign(start=at(3), end=at(9), known_at=cut + pd.Timedelta(seconds=1))
    frames |= {"ema": pd.concat([ema, corrections]), "episodes": pd.concat([episodes, hindsight])}
    frames["assessments"] = frames["assessments"].query("time <= @cut")
    frames = {
        name: pd.concat([own, own[::2]]).sample(frac=1, random_state=seed) for name, own in frames.items()
    }
    found, _ = scores_until(write(tmp_path_factory.mktemp("changed"), frames), DAYS)

    assert expected[-1].status == "scored"
    assert found[: len(expected)] == expected


def test_shuffled_and_repeated_rows_give_the_same_four_files(replay, labelled):
    frames = {
        name: pd.concat([own, own[::3]]).sample(frac=1, random_state=0) for name, own in tables().items()
    }
    _, files = replay(frames=frames)
    place = r"study\d+|everybody: [\d, ]+"  # a notice gives the numbers of rows
    assert {name: re.sub(place, "", text) for name, text in files.items()} == {
        name: re.sub(place, "", text) for name, text in labelled[1].items()
    }
