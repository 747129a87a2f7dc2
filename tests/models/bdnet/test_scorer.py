import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from moodwatch.epochs import COLUMN, Epochs
from moodwatch.errors import InputError
from moodwatch.events import DailySummary, Episode, Known, Note, Profile, SelfReport
from moodwatch.features import History, WeekBuilder
from moodwatch.models import MANIFEST_FILE
from moodwatch.models.bdnet import BdNetScorer, inputs
from moodwatch.models.bundle_files import WEIGHTS_FILE
from moodwatch.simulation import simulate_patient
from moodwatch.times import DAY_US, EPOCH_US, HOUR_US, from_us

PATIENT = simulate_patient(0, 0, 8)
NOW_US = PATIENT.calendar.start_us + 40 * DAY_US + 12 * HOUR_US
NO_EPOCHS = Epochs.joined([])


def week_of(records=PATIENT.records, epochs=PATIENT.epochs, time_us=NOW_US):
    history = History(PATIENT.profile.patient_id, records, epochs, epochs.start_us + EPOCH_US)
    week = WeekBuilder(history).week_at(time_us)
    assert week.shortfall is None
    return week


def only(*kinds):
    return [known for known in PATIENT.records if isinstance(known.event, (Profile, *kinds))]


def actigraphy():
    epochs = Epochs.masked(PATIENT.epochs.start_us)
    for name, scale in {"worn": 1, "still": 1, "activity": 6, "activity_sd": 6}.items():
        epochs.values[:, COLUMN[name]] = scale * PATIENT.epochs[name]
    return epochs


def numbers(prediction):
    states = prediction.state_probabilities.values()
    return [prediction.onset_risk, prediction.onset_risk_sd, prediction.entropy_nats, *states]


@pytest.fixture(scope="module")
def scorer(bdnet_bundle):
    return BdNetScorer.load(bdnet_bundle)


@pytest.fixture(scope="module")
def weeks():
    return [
        week_of(),
        week_of(time_us=NOW_US - 11 * DAY_US - 5 * HOUR_US),
        week_of(only(), actigraphy()),
        week_of(only(SelfReport, DailySummary), NO_EPOCHS),
        week_of(only(SelfReport, Episode), NO_EPOCHS),
        week_of(only(Note)),
    ]


def test_every_mix_of_inputs_gives_its_own_sane_prediction(scorer, weeks):
    predictions = scorer.predict(weeks)
    assert len({prediction.onset_risk for prediction in predictions}) == len(weeks)
    for prediction in predictions:
        assert 0 < prediction.onset_risk < 0.5
        assert prediction.onset_risk_sd > 0
        assert sum(prediction.state_probabilities.values()) == pytest.approx(1)


def test_a_score_does_not_depend_on_the_rest_of_the_batch(scorer, weeks):
    together = scorer.predict(weeks * 7)[-len(weeks) :]
    for week, in_company in zip(weeks, together, strict=True):
        assert numbers(scorer.predict([week])[0]) == pytest.approx(numbers(in_company), abs=1e-6)
    assert scorer.predict([]) == []


def test_nothing_learned_later_changes_a_score(scorer):
    past = PATIENT.epochs.start_us + EPOCH_US <= NOW_US
    cut = week_of(
        [known for known in PATIENT.records if known.known_at_us <= NOW_US],
        Epochs(PATIENT.epochs.start_us[past], PATIENT.epochs.values[past]),
    )
    assert scorer.predict([cut]) == scorer.predict([week_of()])


def test_what_a_note_says_moves_the_score(scorer):
    week = week_of()
    reworded = [note.model_copy(update={"text": "elated , restless"}) for note in week.notes]
    plain, elated = scorer.predict([week, replace(week, notes=reworded)])
    assert plain.onset_risk != elated.onset_risk


def test_an_influence_is_the_change_in_risk_had_the_patient_lacked_that_input(scorer):
    week = week_of()
    whole, unrated, unnoted = scorer.predict([week, replace(week, assessments=[]), replace(week, notes=[])])
    for group, without in {"clinical ratings": unrated, "notes": unnoted}.items():
        assert 0 != whole.influences[group] == pytest.approx(whole.onset_risk - without.onset_risk, abs=1e-7)
        assert group not in without.influences
    assert list(whole.influences.values()) == sorted(whole.influences.values(), reverse=True)


def with_episode(start_day, end_day, polarity="depressive"):
    start, end = (from_us(PATIENT.calendar.start_us + day * DAY_US) for day in (start_day, end_day or 0))
    patient_id = PATIENT.profile.patient_id
    episode = Episode(
        patient_id=patient_id, episode_id="e", start=start, end=end_day and end, polarity=polarity
    )
    return [*only(SelfReport), Known(episode, NOW_US - DAY_US)]


def test_in_an_episode_the_risk_is_that_of_a_switch_to_the_other_pole(scorer):
    weeks = [week_of(with_episode(30, None, polarity)) for polarity in ("depressive", "manic")]
    depressed, manic = scorer.predict(weeks)
    assert (depressed.polarity, manic.polarity) == ("manic", "depressive")
    assert max(depressed.state_probabilities, key=depressed.state_probabilities.get) == "depressive"


def test_an_episode_carries_the_signals_of_the_week_before_its_onset(scorer):
    week = week_of(with_episode(20, 28))
    assert week.onset_epochs[0].start_us[-1] + EPOCH_US == PATIENT.calendar.start_us + 20 * DAY_US
    with_signals, without = scorer.predict([week, replace(week, onset_epochs=[None])])
    assert with_signals.onset_risk != without.onset_risk


def test_the_scorer_names_the_patients_that_shaped_it(scorer, bdnet_bundle, bdnet_study):
    tested = json.loads((bdnet_bundle / MANIFEST_FILE).read_text())["provenance"]["test_patients"]
    assert scorer.info.training_patients == set(bdnet_study.patient_ids) - set(tested)
    assert (scorer.info.trained_on_simulated, scorer.info.risk_scale) == (True, "probability")


def edit_manifest(folder, **changes):
    (folder / MANIFEST_FILE).write_text(
        json.dumps(json.loads((folder / MANIFEST_FILE).read_text()) | changes)
    )


def flip_a_bit(folder):
    weights = np.fromfile(folder / WEIGHTS_FILE, np.uint8)
    weights[-5] ^= 1
    weights.tofile(folder / WEIGHTS_FILE)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "no such folder"),
        (lambda folder: (folder / WEIGHTS_FILE).unlink(), "weights.safetensors: cannot be read"),
        (lambda folder: (folder / MANIFEST_FILE).unlink(), "is not a bundle: it has no manifest.json"),
        (lambda folder: (folder / MANIFEST_FILE).write_bytes(b"\xff{"), "is damaged"),
        (lambda folder: (folder / MANIFEST_FILE).write_text("[]"), "not a bundle's manifest"),
        (flip_a_bit, "is damaged"),
        (lambda folder: edit_manifest(folder, training_onsets=10**6), "is damaged"),
    ],
)
def test_a_damaged_bundle_is_refused_with_the_cause(bdnet_bundle, tmp_path, damage, message):
    copy = shutil.copytree(bdnet_bundle, tmp_path / "copy")
    damage(copy)
    with pytest.raises(InputError, match=message):
        BdNetScorer.load(copy)


def test_a_bundle_that_reads_what_is_not_measured_is_refused(bdnet_bundle, monkeypatch):
    monkeypatch.setitem(inputs.FEATURE_SCHEMA, "signals", ["activity", "light"])
    with pytest.raises(
        InputError, match="reads signals that are not measured here: activity_sd, eda_tonic_us"
    ):
        BdNetScorer.load(bdnet_bundle)
