"""The model card of a BD-BERT."""

from moodwatch.models.bdnet import RECIPE_FILE, EncoderRecipe, Losses, Task
from moodwatch.reports import table

_TASK_NAMES: dict[Task, str] = {
    "mood_state": "Mood state (cross-entropy)",
    "next_severity": "Next episode's severity (squared error, in variances)",
    "adherence": "Adherence (cross-entropy)",
}
_NEW_HEAD = "The base had no head for that, so one was fitted first. Part of the fall is that head improving."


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
