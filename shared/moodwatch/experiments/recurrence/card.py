"""The model card that travels with a bundle."""

from moodwatch.models.recurrence import (
    EPISODE_MEASURES,
    MAX_EPISODES,
    MIN_EPISODES,
    TITLES,
    RecurrenceManifest,
)
from moodwatch.reports import NOT_VALIDATED, data_line, simulation_caution, table, with_interval

_FEW_RECURRENCES = 100


def model_card(manifest: RecurrenceManifest) -> str:
    origin, encoder = manifest.provenance, manifest.encoder
    unseen = [name for name in EPISODE_MEASURES if name not in encoder.scales]
    unseen += [f"{relation} edges" for relation in encoder.unseen_relations]
    lines = [
        "# Twelve-month recurrence",
        "",
        "It estimates the risk of a new episode within 12 months of the end of the last, from"
        f" {MIN_EPISODES} to {MAX_EPISODES} episodes.",
        NOT_VALIDATED,
        "",
        data_line(origin, f"{len(origin.splits):,} with a landmark"),
        *(
            f"- {split.capitalize()}: {tally.landmarks:,} landmarks with {tally.recurrences:,} recurrences,"
            f" and {tally.censored:,} more censored."
            for split, tally in manifest.tallies.items()
        ),
        f"- Model: {TITLES[manifest.served]}. The validation patients set its threshold of"
        f" {manifest.threshold:.2f}.",
    ]
    if unseen:
        lines.append(f"- The training patients lacked these, so it ignores them: {', '.join(unseen)}.")
    lines += simulation_caution(origin)
    if manifest.tallies["training"].recurrences < _FEW_RECURRENCES:
        lines.append(f"- With under {_FEW_RECURRENCES} recurrences to learn from, its risks are rough.")
    figures = table(
        ["On the test patients", "AUC (95% interval)", "Brier score (95% interval)"],
        (
            [TITLES[name], with_interval(h.auc), with_interval(h.brier)]
            for name, h in manifest.held_out.items()
        ),
    )
    return "\n".join([*lines, "", *figures])
