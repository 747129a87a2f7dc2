"""The model card that travels with a bundle."""

from collections.abc import Iterable

from moodwatch.experiments.bdnet.held_out import BDNET, TEACHER, TRUE_RISK
from moodwatch.models.bdnet import BdNetManifest, HeldOut
from moodwatch.reports import (
    NOT_VALIDATED,
    data_line,
    number,
    percent,
    simulation_caution,
    table,
    with_interval,
)

FEW_ONSETS = 100
_ONSETS_FOR_A_TEST = 10  # with fewer, resampling understates the doubt


def model_card(manifest: BdNetManifest) -> str:
    preset, origin, thresholds = manifest.preset, manifest.provenance, manifest.thresholds
    branches = preset.architecture.branches
    fitted = (
        "the paper's fixed values"
        if preset.paper_thresholds
        else f"fitted on the validation patients, for {preset.false_alerts_per_year:g} false alerts a"
        f" patient-year and {preset.coverage:.0%} coverage"
    )
    lines = [
        f"# BD-Net, {preset.name} preset",
        "",
        "It forecasts a patient's mood state seven days on, and the risk of an onset before then.",
        NOT_VALIDATED,
        "",
        data_line(
            origin,
            f"{len(origin.training_patients):,} for training, with {manifest.training_onsets:,} onsets,"
            f" {len(origin.validation_patients):,} for validation"
            f" and {len(origin.test_patients):,} for testing",
        ),
        f"- Members: {preset.architecture.members}. Branches: {', '.join(branches)}.",
        f"- It alerts at a risk of {thresholds.alert_probability:.3f} and abstains above"
        f" {thresholds.abstain_entropy_nats:.2f} nats: {fitted}.",
    ]
    if manifest.teacher:
        lines.append(f"- It was distilled from `{manifest.teacher}`.")
    if manifest.text_encoder_base:
        lines.append(
            f"- Notes are embedded by `{preset.text_encoder}`,"
            f" a BD-BERT made from `{manifest.text_encoder_base}`."
        )
    elif "notes" in branches:
        lines.append(f"- Notes are embedded by the stock encoder `{preset.text_encoder}`, frozen.")
    if manifest.unseen_inputs:
        lines.append(
            f"- No training patient had these, so it ignores them: {', '.join(manifest.unseen_inputs)}."
        )
    lines += simulation_caution(origin)
    if manifest.training_onsets < FEW_ONSETS:
        lines.append(f"- With under {FEW_ONSETS} onsets to learn from, the detector may well do better.")
    lines += ["", f"## Held-out {'simulated ' if origin.simulated else ''}patients", ""]
    lines += _figures(manifest.held_out) if manifest.held_out else ["No test patient had a day at risk."]
    return "\n".join(lines) + "\n"


def verdict(held_out: HeldOut, rivals: Iterable[str]) -> str:
    """How BD-Net stands against the best of these, said only as firmly as the interval allows."""
    gaps = {name: held_out.onset[name].auprc_less_bdnets for name in sorted(rivals) if name in held_out.onset}
    best = max(gaps, key=lambda name: gaps[name].value or 0)
    gap = gaps[best]
    if gap.value is None:
        return "The test patients had no onset, so nothing can be compared."
    is_clear = held_out.onsets >= _ONSETS_FOR_A_TEST and (gap.p_value or 1) < 0.05
    return (
        f"BD-Net's AUPRC is {abs(gap.value):.3f} {'below' if gap.value > 0 else 'above'} that of the best"
        f" baseline, {best}. {'Chance is unlikely to' if is_clear else 'With these few onsets, chance could'}"
        " explain that."
    )


def _figures(held_out: HeldOut) -> list[str]:
    ours = held_out.onset[BDNET]
    lead_days = ours.median_lead_days.value
    onset_rows = [
        [
            name,
            *map(with_interval, (figures.auroc, figures.auprc)),
            percent(figures.caught_share.value),
            number(figures.false_per_year.value, 1),
        ]
        for name, figures in held_out.onset.items()
    ]
    state_rows = [
        [name, *(percent(share.value, 1) for share in (figures.accuracy, figures.transition_accuracy))]
        for name, figures in held_out.state.items()
    ]
    return [
        f"Days at risk: {held_out.at_risk_days:,}. Onsets: {held_out.onsets:,}. One followed"
        f" {held_out.prevalence:.1%} of those days within a week, and the mean risk was"
        f" {held_out.mean_risk:.1%}. The 95% intervals come from resampling patients.",
        "",
        *table(["Onset within 7 days", "AUROC", "AUPRC", "Onsets caught", "False alerts a year"], onset_rows),
        f"- {verdict(held_out, held_out.onset.keys() - {BDNET, TRUE_RISK, TEACHER})}",
        f"- As many alerts at random would catch {percent(ours.chance_caught_share.value)} of onsets."
        + ("" if lead_days is None else f" Its own came a median of {lead_days:.1f} days ahead."),
        "",
        *table(["State in 7 days", "Accuracy", "Where it differs from the record"], state_rows),
        f"- It gave a state on {held_out.coverage:.1%} of days and was right on"
        f" {percent(held_out.covered_accuracy, 1)} of those. The calibration error over all days was"
        f" {number(held_out.state[BDNET].calibration_error.value, 3)}.",
    ]
