"""The model card that travels with a bundle."""

from moodwatch.models.comorbidity import PASSES, ComorbidityManifest
from moodwatch.reports import NOT_VALIDATED, data_line, number, simulation_caution, table, with_interval


def model_card(manifest: ComorbidityManifest) -> str:
    origin, counts = manifest.provenance, manifest.counts
    cases = {split: sum(by_class) for split, by_class in counts.cases.items()}
    lines = [
        f"# PsychoGraph-Net, {manifest.preset.name} preset",
        "",
        f"From an admission's codes alone, it estimates: {manifest.target} ({', '.join(manifest.classes)}).",
        NOT_VALIDATED,
        "",
        data_line(
            origin,
            f"{cases['training']:,} admissions for training, {cases['validation']:,} for validation and"
            f" {cases['test']:,} for testing, split by patient, and {counts.unlabelled:,} without a label",
        ),
        f"- Graph: {len(manifest.nodes):,} codes and {len(manifest.links.source):,} links, from training"
        f" patients. It abstained on {counts.test_abstained:,} more test admissions, which had none of them.",
        f"- It asks for review where the SD over {PASSES} passes is above {manifest.review_sigma:.3f}.",
        *simulation_caution(origin),
        "",
        *table(
            ["Held-out patients", "AUROC (95% interval)", "Log loss", "ECE"],
            (
                [name, with_interval(s.auroc), number(s.log_loss.value, 3), number(s.ece.value, 3)]
                for name, s in manifest.held_out.items()
            ),
        ),
    ]
    return "\n".join(lines)
