"""From a base encoder and a corpus to a BD-BERT folder, with its model card."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from moodwatch.errors import InputError, MoodwatchError
from moodwatch.experiments.bdbert.corpus import Corpus
from moodwatch.experiments.bdbert.masked_language import (
    MaskedLanguage,
    add_words,
    choose_words,
    count_questions,
)
from moodwatch.experiments.bdbert.tasks import TASKS, Tuner, tasks_without_labels
from moodwatch.experiments.jobs import Progress, unheard, workspace
from moodwatch.experiments.loop import seeded
from moodwatch.models import CARD_FILE, UNFINISHED_FOLDER, TrainingSchedule, best_device, finished_entries
from moodwatch.models.bdnet import (
    PRESETS as BDNET_PRESETS,
    RECIPE_FILE,
    EncoderRecipe,
    Losses,
    Task,
    load_pretrained,
    recipe_of,
)
from moodwatch.reports import table

_TASK_NAMES: dict[Task, str] = {
    "mood_state": "Mood state (cross-entropy)",
    "next_severity": "Next episode's severity (squared error, in variances)",
    "adherence": "Adherence (cross-entropy)",
}
_NEW_HEAD = "The base had no head for that, so one was fitted first. Part of the fall is that head improving."


@dataclass(frozen=True)
class EncoderPreset:
    name: str
    base: str  # a Hugging Face name, or a folder
    max_added_words: int
    pretraining: TrainingSchedule  # in batches of chunks
    tuning: TrainingSchedule  # in batches of notes
    min_patients_per_word: int = 10  # a rarer word could identify someone


# The paper gives no settings for fine-tuning, so those are the ones usual for BERT.
PRESETS = {
    "compact": EncoderPreset(
        "compact",
        BDNET_PRESETS["compact"].text_encoder,
        max_added_words=500,
        pretraining=TrainingSchedule(
            epochs=3, patience=2, batch_size=16, learning_rate=1e-4, weight_decay=0.01, warmup_steps=10
        ),
        tuning=TrainingSchedule(
            epochs=2, patience=2, batch_size=16, learning_rate=1e-4, weight_decay=0.01, warmup_steps=10
        ),
    ),
    "paper": EncoderPreset(
        "paper",
        BDNET_PRESETS["paper"].text_encoder,
        max_added_words=2341,
        pretraining=TrainingSchedule(
            epochs=40, patience=5, batch_size=256, learning_rate=2e-5, weight_decay=0.01, warmup_steps=4000
        ),
        tuning=TrainingSchedule(
            epochs=4, patience=2, batch_size=16, learning_rate=2e-5, weight_decay=0.01, warmup_steps=100
        ),
    ),
}


def encoder_card(recipe: EncoderRecipe) -> str:
    who = "simulated patients" if recipe.simulated else "patients"
    rows = [_row("Masked language (nats a word)", recipe.masked_language)]
    rows += [_row(_TASK_NAMES[task], losses) for task, losses in recipe.tasks.items()]
    remarks = [
        "Masked language compares the base with the end of pre-training, on the same hidden words.",
        *([_NEW_HEAD] if recipe.head_was_new else []),
        *(["A task's loss before is that of always predicting the usual label."] if recipe.tasks else []),
        *(f"The task {task} was left out: {reason}." for task, reason in recipe.tasks_left_out.items()),
    ]
    limits = [
        f"Train BD-Net with `--seed {recipe.seed}`, which holds out the same patients.",
        *(["It learned from simulated notes, so it says nothing of real ones."] if recipe.simulated else []),
        "It is not the paper's encoder, and has no clinical validation.",
        f"Keep it as safe as the notes: weights can memorize text, and `{RECIPE_FILE}` lists patient ids.",
    ]
    return "\n".join(
        [
            f"# BD-BERT ({recipe.preset})\n",
            f"`{recipe.base}`, adapted to {recipe.notes:,} distinct notes from `{recipe.study}`."
            f" It has seen {len(recipe.patients):,} {who}, and has {recipe.added_words:,} new words.\n",
            "## Losses on held-out patients\n",
            *table(["", "Before", "After", "Examples"], rows),
            *(f"- {remark}" for remark in remarks),
            "\n## Limits\n",
            *(f"- {limit}" for limit in limits),
            "",
        ]
    )


def _row(name: str, losses: Losses) -> list[str]:
    return [name, f"{losses.before:.3f}", f"{losses.after:.3f}", f"{losses.examples:,}"]


def adapt(
    corpus: Corpus,
    out: Path,
    preset: EncoderPreset,
    *,
    study: str,
    simulated: bool,
    seed: int = 0,
    on_progress: Progress = unheard,
) -> EncoderRecipe:
    """A run that was stopped goes on from its last epoch, if nothing about it has changed."""
    # A run that stopped while it saved the encoder has left its record beside its workspace.
    if finished_entries(out) and not ((out / RECIPE_FILE).exists() and (out / UNFINISHED_FOLDER).exists()):
        raise InputError(out, "is not empty, and a bundle may depend on what it holds; name a new folder")
    inherited, left_out = recipe_of(preset.base), tasks_without_labels(corpus)
    rng = np.random.default_rng(seed)
    with workspace(out, preset, seed, corpus.digest()) as work, seeded(seed):
        language, head_was_new = _load(preset.base)
        # The exams are in the base's tokens, which both models can read, so their losses can be compared.
        validation, test = (
            language.exam(language.chunks(corpus.texts[split], whole_words=True), seed)
            for split in ("validation", "test")
        )
        if not (validation and test):
            raise MoodwatchError(f"the held-out notes have no word that {preset.base} knows")
        if head_was_new:
            chunks = language.chunks(corpus.texts["training"])
            fitting = partial(on_progress, "Fitting a head")
            language.train_head(chunks, validation, preset.pretraining, rng, fitting)
        before = language.loss_on(test)

        tokenizer, model = language.tokenizer, language.model
        words = choose_words(
            tokenizer, corpus.notes["training"], preset.min_patients_per_word, preset.max_added_words
        )
        add_words(tokenizer, model, words)
        chunks, pretraining = language.chunks(corpus.texts["training"]), partial(on_progress, "Pre-training")
        language.train(chunks, validation, preset.pretraining, rng, pretraining, work / "pretraining")
        masked_language = Losses(before=before, after=language.loss_on(test), examples=count_questions(test))

        task_losses = {}
        if tasks := [task for task in TASKS if task not in left_out]:
            tuner = Tuner(tokenizer, model.base_model, corpus, tasks)
            task_losses = tuner.tune(preset.tuning, rng, partial(on_progress, "Fine-tuning"), work / "tuning")

        patients = {
            *corpus.notes["training"],
            *corpus.notes["validation"],
            *(inherited.patients if inherited else ()),
        }
        recipe = EncoderRecipe(
            base=preset.base,
            preset=preset.name,
            study=study,
            seed=seed,
            simulated=simulated or bool(inherited and inherited.simulated),
            patients=sorted(patients),
            notes=len(corpus.texts["training"]),
            added_words=len(words),
            head_was_new=head_was_new,
            masked_language=masked_language,
            tasks=task_losses,
            tasks_left_out=left_out,
        )
        _save(out, recipe, language)
    return recipe


def _save(out: Path, recipe: EncoderRecipe, language: MaskedLanguage) -> None:
    # The record goes first, so that these weights can never pass for a stock encoder's.
    (out / RECIPE_FILE).write_text(recipe.model_dump_json(indent=1) + "\n", encoding="utf-8")
    (out / CARD_FILE).write_text(encoder_card(recipe), encoding="utf-8")
    language.tokenizer.save_pretrained(out)
    language.model.save_pretrained(out)


def _load(base: str) -> tuple[MaskedLanguage, bool]:
    """Also says whether the base came without a masked-language head, as sentence encoders do."""
    model, report = load_pretrained("AutoModelForMaskedLM", base, output_loading_info=True)
    language = MaskedLanguage(load_pretrained("AutoTokenizer", base), model.float().to(best_device()))
    return language, bool(report["missing_keys"])
