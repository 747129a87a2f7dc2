"""What holds for every model: the detector, the three networks, and a user's own."""

import json
import shutil
from dataclasses import asdict
from datetime import timedelta

import cloudpickle
import pytest

import moodwatch
from moodwatch.epochs import Epochs
from moodwatch.events import Admission, DailySummary, Episode, Known, Note, Profile, SelfReport
from moodwatch.features import History, WeekBuilder
from moodwatch.models import CARD_FILE, MANIFEST_FILE, BundledModel, Past, ScorerInfo, write_bundle
from moodwatch.models.loading import BUNDLE_KINDS
from moodwatch.simulation import simulate_patient
from moodwatch.times import DAY_US, EPOCH_US, HOUR_US, to_us
from tests.models.recurrence.studies import episodes, on
from tests.models.toy_model import Elated

NO_EPOCHS = Epochs.joined([])
BUNDLES = ["bdnet", "recurrence", "recurrence_network", "comorbidity"]


@pytest.fixture(scope="module")
def weeks():
    """With every input, and then with fewer and fewer."""
    patient = simulate_patient(0, 0, 8)

    def week(day, epochs, *kinds):
        records = [k for k in patient.records if not kinds or isinstance(k.event, (Profile, *kinds))]
        history = History(patient.profile.patient_id, records, epochs, epochs.start_us + EPOCH_US)
        return WeekBuilder(history).week_at(patient.calendar.start_us + day * DAY_US + 12 * HOUR_US)

    made = [
        week(40, patient.epochs),
        week(29, patient.epochs),
        week(35, patient.epochs, SelfReport, Note),
        week(45, NO_EPOCHS, SelfReport, DailySummary),
        week(50, NO_EPOCHS, SelfReport, Episode),
    ]
    assert not any(week.shortfall for week in made)
    return made


@pytest.fixture(scope="module")
def pasts():
    """The last two have an admission with no code, and no record at all."""

    def past(courses, codes):
        records = [Known(one, to_us(one.end + timedelta(days=1))) for one in episodes(courses)]
        if codes is not None:
            diagnoses = [{"system": "icd10", "code": code} for code in codes.split()]
            admission = Admission(patient_id="p1", admission_id="a1", diagnoses=diagnoses)
            records.append(Known(admission, to_us(on(2900))))
        return Past("p1", to_us(on(3000)), records, lambda *_: NO_EPOCHS)

    return [past(5, "F41 G47"), past(12, "F41 I10 E11"), past(4, "Q90"), past(1, ""), past(0, None)]


@pytest.fixture(scope="module")
def recurrence_network_bundle(train_briefly, tmp_path_factory):
    train_briefly(folder := tmp_path_factory.mktemp("network"), candidates=["rgcn"])
    return folder


@pytest.fixture(scope="module", params=["detector", "own", *BUNDLES])
def model(request):
    sources = {"detector": None, "own": Elated()}
    name = request.param
    return moodwatch.load_model(
        sources[name] if name in sources else request.getfixturevalue(f"{name}_bundle")
    )


@pytest.fixture
def inputs(model, weeks, pasts):
    return weeks if isinstance(model.info, ScorerInfo) else pasts


def flat(answers):
    """Every value of every answer by its path, so that numbers can be compared within a tolerance."""

    def leaves(value, path):
        if not isinstance(value, dict | list | tuple):
            return {path: value}
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {key: leaf for name, own in items for key, leaf in leaves(own, f"{path}/{name}").items()}

    return leaves([one if isinstance(one, dict | None) else asdict(one) for one in answers], "")


def test_every_kind_of_bundle_is_tried_here():
    assert set(BUNDLE_KINDS) <= set(BUNDLES)


def test_it_says_what_it_is_and_is_ready(model):
    assert 0 < len(model.info.name) <= 128
    assert isinstance(model.info.training_patients, frozenset)
    assert moodwatch.load_model(model) is model
    model.check()


def test_whatever_inputs_are_missing_each_answer_is_plain_json(model, inputs):
    answers = model.predict(inputs)
    assert len(answers) == len(inputs)
    assert flat(answers[:1]) != flat(answers[1:2])
    json.dumps(flat(answers), allow_nan=False)
    assert model.predict([]) == []
    if isinstance(model.info, ScorerInfo):
        assert all(0 <= answer.onset_risk <= 1 for answer in answers)
    else:
        assert answers[-1] is None  # nothing on record is no estimate, and never a low one


def test_the_same_inputs_get_the_same_answers(model, inputs):
    assert model.predict(inputs) == model.predict(inputs)


def test_neither_order_nor_batching_matters(model, inputs):
    alone = pytest.approx(flat(model.predict([one])[0] for one in inputs), abs=2e-6)
    assert flat(model.predict(inputs[::-1])[::-1]) == alone
    assert flat(model.predict(inputs * 7)[-len(inputs) :]) == alone


def test_it_is_the_same_after_pickling(model, inputs):
    answers = model.predict(inputs)
    copy = cloudpickle.loads(cloudpickle.dumps(model))
    assert (copy.info, copy.predict(inputs)) == (model.info, answers)


@pytest.mark.parametrize("model", BUNDLES, indirect=True)
def test_a_bundle_is_saved_and_loaded_whole_and_then_needs_no_folder(model, inputs, tmp_path):
    assert isinstance(model, BundledModel)
    card = (model.bundle.folder / CARD_FILE).read_text()
    assert "no clinical validation" in card
    assert model.info.trained_on_simulated
    assert "say nothing about real patients" in card
    assert model.info.training_patients.isdisjoint(model.manifest.provenance.test_patients)

    (folder := tmp_path / "copy").mkdir()
    write_bundle(folder, model.manifest, model.bundle.weights, card)
    assert json.loads((folder / MANIFEST_FILE).read_text())["kind"] in BUNDLE_KINDS
    loaded = moodwatch.load_model(str(folder))
    shutil.rmtree(folder)
    copy = cloudpickle.loads(cloudpickle.dumps(loaded))
    assert (copy.info, copy.predict(inputs)) == (model.info, model.predict(inputs))
