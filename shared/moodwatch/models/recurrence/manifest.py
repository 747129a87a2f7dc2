"""What a recurrence bundle says about itself, and its model card."""

from typing import Literal

from moodwatch.evaluation.bootstrap import Estimate
from moodwatch.evaluation.pages import with_interval
from moodwatch.models.bundles import Manifest, Part
from moodwatch.models.recurrence.courses import EPISODE_MEASURES, MAX_EPISODES, MIN_EPISODES
from moodwatch.models.recurrence.graphs import NODE_FEATURES, RELATIONS, Encoder
from moodwatch.models.recurrence.selection import Candidate, Scaling

FEATURE_SCHEMA = {"node features": [*NODE_FEATURES], "relations": [*RELATIONS]}
TITLES: dict[Candidate, str] = {
    "logistic": "Logistic, counts and means",
    "counting_rgcn": "R-GCN that counts",
    "rgcn": "R-GCN",
}
_FEW_RECURRENCES = 100


class Tally(Part):
    landmarks: int  # with a known outcome
    recurrences: int
    censored: int


class HeldOut(Part):
    auc: Estimate
    brier: Estimate


class RecurrenceManifest(Manifest):
    kind: Literal["recurrence"] = "recurrence"
    served: Candidate
    encoder: Encoder
    scaling: Scaling
    threshold: float
    tallies: dict[str, Tally]  # by split
    held_out: dict[Candidate, HeldOut]  # on the test patients, for every candidate


def model_card(manifest: RecurrenceManifest) -> str:
    origin, encoder = manifest.provenance, manifest.encoder
    unseen = [name for name in EPISODE_MEASURES if name not in encoder.scales]
    unseen += [f"{relation} edges" for relation in encoder.unseen_relations]
    lines = [
        "# Twelve-month recurrence",
        "",
        "It estimates the risk of a new episode within 12 months of the end of the last, from",
        f"{MIN_EPISODES} to {MAX_EPISODES} episodes. It is research software, with no clinical validation.",
        "",
        f"- Data: `{origin.study}`, of {'simulated' if origin.simulated else 'real'} patients.",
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
    if origin.simulated:
        lines.append("- It learned the simulator's assumptions. Its figures say nothing about real patients.")
    if manifest.tallies["training"].recurrences < _FEW_RECURRENCES:
        lines.append(f"- With under {_FEW_RECURRENCES} recurrences to learn from, its risks are rough.")
    lines += [
        "",
        "| On the test patients | AUC (95% interval) | Brier score (95% interval) |",
        "|---|---|---|",
    ]
    lines += [
        f"| {TITLES[name]} | {with_interval(h.auc)} | {with_interval(h.brier)} |"
        for name, h in manifest.held_out.items()
    ]
    return "\n".join(lines) + "\n"
