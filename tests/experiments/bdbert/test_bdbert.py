import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import chain

import numpy as np
import pytest
import torch
import typer
from transformers import AutoTokenizer, BertConfig, BertModel, BertTokenizer
from typer.testing import CliRunner

import moodwatch
from moodwatch.errors import InputError, MoodwatchError
from moodwatch.events import Assessment, Episode, Known, Medication, Note
from moodwatch.experiments.bdbert import adapt, adapting, read_corpus
from moodwatch.experiments.bdbert.corpus import Corpus, LabelledNote, label_notes
from moodwatch.experiments.bdbert.masked_language import choose_words
from moodwatch.experiments.bdbert.tasks import backward_with_surgery, reconcile
from moodwatch.experiments.bdnet import split_study
from moodwatch.metrics import STATES
from moodwatch.models.bdnet import NoteEmbedder, recipe_of
from moodwatch_services.cli.train import bdbert

LETTERS = "abcdefghijklmnopqrstuvwxyz0123456789"
TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", "mood", "is", "low", "steady", "takes", "misses"]
TOKENS += [*LETTERS, *(f"##{letter}" for letter in LETTERS)]
PATIENTS = [f"p{number:02}" for number in range(20)]


@pytest.fixture(scope="module")
def preset(tmp_path_factory):
    """Its base has random weights and, like a sentence encoder, no masked-language head."""
    base = tmp_path_factory.mktemp("base")
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    BertModel(BertConfig(vocab_size=len(TOKENS), **sizes)).save_pretrained(base)
    BertTokenizer(vocab={token: index for index, token in enumerate(TOKENS)}).save_pretrained(base)
    compact = adapting.PRESETS["compact"]
    schedule = replace(compact.tuning, epochs=8, patience=8, batch_size=8, learning_rate=1e-2, warmup_steps=0)
    return replace(compact, base=str(base), pretraining=schedule, tuning=schedule, min_patients_per_word=5)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Each patient is depressed in February and stops their lithium in March, and the notes say so."""
    folder = tmp_path_factory.mktemp("study")
    said = {1: "steady. takes", 2: "low. takes", 3: "steady. misses"}
    tables = {
        "notes": ("time,text", [f"2024-0{m}-15,mood is {said[m]} lithium {{n}}. Dr. Okafor" for m in said]),
        "episodes": ("start,end,polarity,hamd", ["2024-02-01,2024-02-28,depressive,{n}"]),
        "medications": ("time,drug,adherent", ["2024-01-01,lithium,yes", "2024-03-01,lithium,no"]),
    }
    for name, (header, rows) in tables.items():
        lines = [f"{patient},{row.format(n=n)}" for n, patient in enumerate(PATIENTS) for row in rows]
        (folder / f"{name}.csv").write_text("\n".join([f"patient_id,{header}", *lines]))
    return moodwatch.read_study(folder, "UTC")


@pytest.fixture(scope="module")
def encoder(study, preset, tmp_path_factory):
    out, app = tmp_path_factory.mktemp("encoder"), typer.Typer()
    app.command()(bdbert)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(adapting.PRESETS, "compact", preset)
        result = CliRunner().invoke(app, [str(study.path), "--out", str(out)], catch_exceptions=False)
    assert "# BD-BERT" in result.output
    return out


def test_held_out_losses_fall_where_the_notes_tell(encoder):
    recipe = recipe_of(str(encoder))
    assert list(recipe.tasks) == ["mood_state", "next_severity", "adherence"]
    assert recipe.head_was_new
    for losses in (recipe.masked_language, recipe.tasks["mood_state"], recipe.tasks["adherence"]):
        assert losses.after < 0.8 * losses.before


def test_the_folder_is_an_encoder_that_bdnet_can_use(encoder, preset, tmp_path):
    assert AutoTokenizer.from_pretrained(encoder).tokenize("Lithium. lithiums")[:3] == ["lithium", ".", "l"]
    assert NoteEmbedder(str(encoder), cache_file=tmp_path / "cache").embed("mood is low").shape == (16,)
    assert {path.suffix for path in encoder.iterdir()} <= {".json", ".md", ".safetensors", ".txt"}
    assert not any(b"okafor" in path.read_bytes().lower() for path in encoder.iterdir())
    assert recipe_of(preset.base) is None
    assert recipe_of("some-publisher/some-encoder") is None


def test_bdnets_held_out_patients_teach_it_nothing(study, encoder, tmp_path):
    splits = split_study(study, 0)
    training = {patient for patient in splits if splits[patient] == "training"}
    assert set(recipe_of(str(encoder)).patients) < training

    held_out = min(set(splits) - training)
    copied = next(known.event.text for known in study.records(held_out) if isinstance(known.event, Note))
    extra = tmp_path / "extra.csv"
    extra.write_text(f"patient_id,text\n{held_out.upper()},hidden\nx1,{copied}\nx2,Ann Lee is well\n")
    corpus = read_corpus(study, [extra], 0)
    assert {patient for notes in corpus.notes.values() for patient in notes} == training | {"x2"}
    assert "[NAME] is well" in chain(*corpus.texts.values())


def test_a_stopped_run_ends_as_an_unbroken_one(study, preset, encoder, tmp_path):
    def stop(stage, share):
        if stage == "Fine-tuning":
            raise KeyboardInterrupt

    corpus, origin = read_corpus(study, [], 0), {"study": study.path.name, "simulated": False}
    with pytest.raises(KeyboardInterrupt):
        adapt(corpus, tmp_path, preset, **origin, on_progress=stop)
    assert adapt(corpus, tmp_path, preset, **origin) == recipe_of(str(encoder))
    with pytest.raises(InputError, match="is not empty"):
        adapt(corpus, tmp_path, preset, **origin)


def test_tasks_without_labels_are_left_out_and_a_bases_patients_carry_over(preset, encoder, tmp_path):
    corpus = Corpus.of({f"x{n}": [LabelledNote("mood is low . " * (50 + n), {})] for n in range(7)}, 0)
    recipe = adapt(corpus, tmp_path, replace(preset, base=str(encoder)), study="other", simulated=True)
    assert not recipe.tasks
    assert not recipe.head_was_new
    assert set(recipe.patients) > set(recipe_of(str(encoder)).patients)
    card = (tmp_path / "README.md").read_text()
    assert "The task adherence was left out: 0 training notes have a label" in card
    assert "simulated notes" in card


def test_a_copied_note_is_in_one_split_only():
    notes = {patient: [LabelledNote("No change.", {}), LabelledNote(patient, {})] for patient in PATIENTS}
    assert sorted(chain(*Corpus.of(notes, 0).texts.values())) == ["No change.", *PATIENTS]
    with pytest.raises(MoodwatchError, match="too few notes"):
        Corpus.of({patient: own[:1] for patient, own in notes.items()}, 0)


def test_no_word_that_could_identify_someone_gets_a_token(preset):
    notes = {patient: [LabelledNote("Quetiapine, akathisia, mood. Zzyzxa patel", {})] for patient in PATIENTS}
    notes["p00"].append(LabelledNote("beekeeper " * 100, {}))
    tokenizer = AutoTokenizer.from_pretrained(preset.base)
    assert choose_words(tokenizer, notes, min_patients=10, limit=9) == ["akathisia", "quetiapine"]


def test_a_damaged_record_is_no_stock_encoder(tmp_path):
    (tmp_path / "bdbert.json").write_text(json.dumps({"base": "x"}))
    with pytest.raises(InputError, match="is damaged"):
        recipe_of(str(tmp_path))


def test_a_notes_labels_come_from_the_records_around_it():
    def day(number):
        return datetime(2024, 1, 1, tzinfo=UTC) + timedelta(number)

    events = [
        *(Note(patient_id="p", time=day(number), text="note") for number in (0, 12, 18, 40)),
        Episode(
            patient_id="p", episode_id="e", start=day(10), end=day(20), polarity="manic", ymrs=30, hamd=5
        ),
        Assessment(patient_id="p", time=day(19), state="mixed"),
        Medication(patient_id="p", time=day(5), drug="lithium", adherent=True),
        Medication(patient_id="p", time=day(15), end=day(30), drug="quetiapine", adherent=False),
    ]
    records = [Known(event, 0) for event in events]
    assert [note.labels for note in label_notes("p", records, has_episodes=True)] == [
        {"mood_state": STATES.index("euthymic"), "next_severity": 0.5},
        {"mood_state": STATES.index("manic"), "adherence": 1},
        {"mood_state": STATES.index("mixed"), "adherence": 0},
        {"mood_state": STATES.index("euthymic"), "adherence": 1},
    ]
    assert not any(note.labels for note in label_notes("p", records[:4], has_episodes=False))


def test_surgery_removes_only_what_conflicts():
    rng = np.random.default_rng(0)
    assert reconcile(torch.tensor([[1.0, 0], [1, 1], [0, 0]]), rng).tolist() == [2, 1]
    shared, own = torch.nn.Parameter(torch.zeros(2)), torch.nn.Parameter(torch.zeros(1))
    losses = torch.stack([shared[0] + 3 * own[0], shared[1] - shared[0]])
    backward_with_surgery(losses, [shared], [own], rng)
    assert shared.grad.tolist() == [0.5, 1.5]
    assert own.grad.tolist() == [3]
