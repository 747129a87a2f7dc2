"""From a base encoder and a corpus to a BD-BERT folder."""

from functools import partial
from pathlib import Path

import numpy as np

from moodwatch.errors import InputError, MoodwatchError
from moodwatch.experiments.bdbert.card import encoder_card
from moodwatch.experiments.bdbert.corpus import Corpus
from moodwatch.experiments.bdbert.masked_language import MaskedLanguage, count_questions
from moodwatch.experiments.bdbert.presets import Preset
from moodwatch.experiments.bdbert.tasks import TASKS, Tuner, tasks_without_labels
from moodwatch.experiments.bdbert.vocabulary import add_words, choose_words
from moodwatch.experiments.progress import Progress, unheard
from moodwatch.experiments.training import seeded
from moodwatch.experiments.workspace import workspace
from moodwatch.models import CARD_FILE, UNFINISHED_FOLDER, best_device, finished_entries
from moodwatch.models.bdnet import RECIPE_FILE, EncoderRecipe, Losses, load_pretrained, recipe_of


def adapt(
    corpus: Corpus,
    out: Path,
    preset: Preset,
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
