"""From a base encoder and a corpus to a BD-BERT folder."""

import shutil
from collections.abc import Callable
from functools import partial
from hashlib import sha256
from pathlib import Path

import numpy as np
import torch

from moodwatch.errors import InputError, MoodwatchError
from moodwatch.models.bdbert.card import encoder_card
from moodwatch.models.bdbert.corpus import Corpus
from moodwatch.models.bdbert.masked_language import MaskedLanguage, count_questions
from moodwatch.models.bdbert.presets import Preset
from moodwatch.models.bdbert.provenance import RECIPE_FILE, EncoderRecipe, Losses, recipe_of
from moodwatch.models.bdbert.tasks import TASKS, Tuner, tasks_without_labels
from moodwatch.models.bdbert.vocabulary import add_words, choose_words
from moodwatch.models.bdnet.text import load_pretrained
from moodwatch.models.bundle_files import CARD_FILE
from moodwatch.models.training import Progress, best_device

_CHECKPOINTS = "checkpoints"


def adapt(
    corpus: Corpus,
    out: Path,
    preset: Preset,
    *,
    study: str,
    simulated: bool,
    seed: int = 0,
    on_progress: Progress = lambda stage, share: None,
) -> EncoderRecipe:
    """A run that was stopped goes on from its last epoch, if nothing about it has changed."""
    checkpoint_of = _claim_folder(out, corpus, preset, seed)
    inherited, left_out = recipe_of(preset.base), tasks_without_labels(corpus)
    rng = np.random.default_rng(seed)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        language, head_was_new = _load(preset.base)
        # The exams are in the base's tokens, which both models can read, so their losses can be compared.
        validation, test = (
            language.exam(language.chunks(corpus.texts[split], whole_words=True), seed)
            for split in ("validation", "test")
        )
        if not (validation and test):
            raise MoodwatchError(f"the held-out notes have no word that {preset.base} knows")
        if head_was_new:
            chunks, fitting = (
                language.chunks(corpus.texts["training"]),
                partial(on_progress, "Fitting a head"),
            )
            language.train_head(chunks, validation, preset.pretraining, rng, fitting)
        before = language.loss_on(test)

        tokenizer, model = language.tokenizer, language.model
        words = choose_words(
            tokenizer, corpus.notes["training"], preset.min_patients_per_word, preset.max_added_words
        )
        add_words(tokenizer, model, words)
        chunks, pretraining = language.chunks(corpus.texts["training"]), partial(on_progress, "Pre-training")
        language.train(chunks, validation, preset.pretraining, rng, pretraining, checkpoint_of("pretraining"))
        masked_language = Losses(before=before, after=language.loss_on(test), examples=count_questions(test))

        task_losses = {}
        if tasks := [task for task in TASKS if task not in left_out]:
            tuner = Tuner(tokenizer, model.base_model, corpus, tasks)
            task_losses = tuner.tune(
                preset.tuning, rng, partial(on_progress, "Fine-tuning"), checkpoint_of("tuning")
            )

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
    # The record goes first, so that these weights can never pass for a stock encoder's.
    (out / RECIPE_FILE).write_text(recipe.model_dump_json(indent=1) + "\n", encoding="utf-8")
    (out / CARD_FILE).write_text(encoder_card(recipe), encoding="utf-8")
    tokenizer.save_pretrained(out)
    model.save_pretrained(out)
    shutil.rmtree(out / _CHECKPOINTS)
    return recipe


def _claim_folder(out: Path, corpus: Corpus, preset: Preset, seed: int) -> Callable[[str], Path]:
    """Gives each stage's checkpoint, named so that no other run can take it up."""
    run = sha256(repr((preset, seed)).encode())
    for notes in corpus.notes.values():
        for patient in notes.items():
            run.update(repr(patient).encode())
    names = {entry.name for entry in out.iterdir()} if out.exists() else set()
    was_stopped = names == {_CHECKPOINTS} or {_CHECKPOINTS, RECIPE_FILE} <= names
    if names and not was_stopped:
        raise InputError(out, "is not empty, and a bundle may depend on what it holds; name a new folder")
    (out / _CHECKPOINTS).mkdir(parents=True, exist_ok=True)
    return lambda stage: out / _CHECKPOINTS / f"{stage}-{run.hexdigest()[:16]}.safetensors"


def _load(base: str) -> tuple[MaskedLanguage, bool]:
    """Also says whether the base came without a masked-language head, as sentence encoders do."""
    model, report = load_pretrained("AutoModelForMaskedLM", base, output_loading_info=True)
    language = MaskedLanguage(load_pretrained("AutoTokenizer", base), model.float().to(best_device()))
    return language, bool(report["missing_keys"])
