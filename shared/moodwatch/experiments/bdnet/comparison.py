"""Trains BD-Net, its baselines and its ablations on one split, and again with each site left out.

Every contender is trained on the same windows of the same patients.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from loky import cpu_count

from moodwatch.cores import parallel_map
from moodwatch.errors import InputError
from moodwatch.experiments.bdnet.baselines import SUMMARIES
from moodwatch.experiments.bdnet.dataset import (
    BdNetJob,
    Dataset,
    branches_with_input,
    too_few_onsets,
    unseen_inputs,
)
from moodwatch.experiments.bdnet.days import NO_ONSET, Labels, split_study
from moodwatch.experiments.bdnet.fitting import calibrate, fit_members, member_logits
from moodwatch.experiments.bdnet.held_out import (
    BDNET,
    DETECTOR,
    TRUE_RISK,
    Answers,
    boosted,
    measure_held_out,
    untrained_rivals,
)
from moodwatch.experiments.bdnet.trainer import verdict
from moodwatch.experiments.jobs import unheard
from moodwatch.files import written_whole
from moodwatch.metrics import curves, delong_p, holm, mcnemar_p
from moodwatch.models import METRICS_FILE, REPORT_FILE, Split, best_device
from moodwatch.models.bdnet import BdNetFigures, BdNetPreset, Branch, MemberLogits, recipe_of
from moodwatch.reports import as_json, interval_plot, line_plot, render_page, roc_plot

SINGLE_MEMBER, STOCK_ENCODER = "one member", "the stock text encoder"
# Like the paper's, these read the wristband alone. The last is there to compare like with like.
SEQUENCE_MODELS = {"LSTM": "lstm", "TCN": "tcn", "transformer": "transformer", "TCAN alone": "tcan"}
_WITHOUT: dict[Branch, str] = {
    "signals": "no wristband signals",
    "notes": "no notes",
    "episodes": "no episode graph",
    "diary": "no diary branch, as in the paper",
}
_SWITCHED_OFF: dict[Branch, tuple[str, str]] = {
    "signals": ("no missingness gate", "missingness_gate"),
    "notes": ("equal weights for notes", "note_attention"),
}
_BOOSTING = "gradient boosting"


def sequence_models(preset: BdNetPreset, unseen: list[str]) -> dict[str, BdNetPreset]:
    if "signals" not in branches_with_input(preset, unseen):
        return {}
    return {
        name: preset.with_architecture(branches=("signals",), signal_encoder=kind)
        for name, kind in SEQUENCE_MODELS.items()
    }


def ablations(preset: BdNetPreset, unseen: list[str]) -> dict[str, BdNetPreset]:
    """Each is trained anew. A part that the study has no input for cannot be taken away."""
    branches = branches_with_input(preset, unseen)
    found = {}
    for branch in branches:
        if rest := tuple(other for other in branches if other != branch):
            found[_WITHOUT[branch]] = preset.with_architecture(branches=rest)
        if branch in _SWITCHED_OFF:
            name, part = _SWITCHED_OFF[branch]
            found[name] = preset.with_architecture(**{part: False})
    return found


@dataclass(frozen=True)
class Contender:
    """A worker process can be handed this. What it finds stays in `folder`, and is not worked out twice."""

    name: str
    data: Dataset
    preset: BdNetPreset
    unseen: list[str]
    seed: int
    folder: Path

    def answer(self) -> tuple[dict[str, Answers], float]:
        """Its answers, and its entropy threshold. BD-Net's include its first member's alone."""
        self.folder.mkdir(parents=True, exist_ok=True)
        if self.name in SUMMARIES:
            if not (saved := self._read()):
                saved = self._write(
                    vars(boosted(self.name, self.data, self.preset, self.seed, with_states=True))
                )
            return {self.name: Answers(**saved)}, 0.0
        saved = self._read() or self._write(self._logits())
        validation, test = (
            MemberLogits(saved[f"{s}_state"], saved[f"{s}_onset"]) for s in ("validation", "test")
        )
        answers, entropy_nats = {}, 0.0
        for name, members in [*[(SINGLE_MEMBER, slice(1))] * (self.name == BDNET), (self.name, slice(None))]:
            days = self.data.days[self.data.rows("validation")]
            scaling, thresholds = calibrate(days, validation.of_members(members), self.preset)
            answers[name] = Answers.of(test.of_members(members).forecast(scaling), thresholds)
            entropy_nats = thresholds.abstain_entropy_nats
        return answers, entropy_nats

    def _logits(self) -> dict[str, Any]:
        model, _ = fit_members(self.data, self.preset, self.unseen, self.seed, self.folder, unheard)
        return {
            f"{split}_{head}": values
            for split in ("validation", "test")
            for head, values in vars(member_logits(model, self.data, self.data.rows(split), unheard)).items()
        }

    def _read(self) -> dict[str, Any]:
        if not (path := self.folder / "answers.npz").exists():
            return {}
        with np.load(path) as saved:
            return {name: values[()] for name, values in saved.items()}

    def _write(self, arrays: dict[str, Any]) -> dict[str, Any]:
        with written_whole(self.folder / "answers.npz") as file:
            np.savez(file, **{name: values for name, values in arrays.items() if values is not None})
        return self._read()


@dataclass(frozen=True)
class _Fold:
    data: Dataset
    contenders: list[Contender]


def compare(job: BdNetJob, with_ablations: bool = True, with_sites: bool = True) -> dict[str, Any]:
    """Writes the report and its figures to `job.out`, and returns the figures."""
    with job.workspace("evaluate", with_sites) as work:
        splits = split_study(job.study, job.seed)
        sites = sorted({site for name in splits if (site := job.study.profile(name).site)})
        with_sites = with_sites and len(sites) > 1
        # With its site left out, any patient is tested, and so needs the days that training skips.
        data = job.dataset(splits, work / "weeks", every_day=with_sites)
        if not data.days["at_risk"][data.rows("test")].any():
            raise InputError(job.study.path, "no test patient has a day at risk of an onset")
        unseen = job.unseen_inputs(data)
        rivals = sequence_models(job.preset, unseen)
        ablated = ablations(job.preset, unseen) if with_ablations else {}
        presets = {**dict.fromkeys([BDNET, *SUMMARIES], job.preset), **rivals, **ablated}
        main = [
            Contender(name, data, preset, unseen, job.seed, work / "split" / name)
            for name, preset in presets.items()
        ]
        encoder = (
            recipe_of(job.preset.text_encoder) if "notes" in branches_with_input(job.preset, unseen) else None
        )
        if encoder and with_ablations:
            stock = replace(job, preset=replace(job.preset, text_encoder=encoder.base))
            weeks = stock.dataset(splits, work / "weeks with the stock encoder")
            main.append(
                Contender(
                    STOCK_ENCODER, weeks, stock.preset, unseen, job.seed, work / "split" / STOCK_ENCODER
                )
            )
        cautions = list(_cautions(job))
        folds: dict[str | None, _Fold] = {None: _Fold(data, main)}
        if with_sites:
            folds |= _site_folds(job, data, sites, work, encoder is not None, cautions)

        every = [contender for fold in folds.values() for contender in fold.contenders]
        processes = 1 if best_device().type == "cuda" or len(splits) < 32 else cpu_count()
        with parallel_map(min(processes, len(every))) as each:
            results = each(Contender.answer, every)
            measured = {site: _gather(job, fold, results, len(every)) for site, fold in folds.items()}
        answers, held_out = measured.pop(None)
        ablation_names = [name for name in answers if name in {*ablated, SINGLE_MEMBER, STOCK_ENCODER}]
        days = data.days[data.rows("test")]
        summary = {
            "study": job.study.path.resolve().name,
            "simulated_data": job.study.is_simulated,
            "preset": job.preset.name,
            "members": job.preset.architecture.members,
            "seed": job.seed,
            "test_patients": len(np.unique(days["patient"])),
            "cautions": cautions,
            "verdict": verdict(held_out, answers.keys() - {BDNET, TRUE_RISK, *ablation_names}),
            "ablations": ablation_names,
            "held_out": held_out.model_dump(),
            "p_values": _p_values(days, answers, held_out),
            "sites_left_out": {site: found.model_dump() for site, (_, found) in measured.items()},
        }
        (job.out / METRICS_FILE).write_text(as_json(summary), encoding="utf-8")
        page = render_page(__package__, "comparison.html", **summary, plots=_plots(days, answers, held_out))
        (job.out / REPORT_FILE).write_text(page, encoding="utf-8")
    return summary


def _site_folds(
    job: BdNetJob, data: Dataset, sites: list[str], work: Path, has_bdbert: bool, cautions: list[str]
) -> dict[str | None, _Fold]:
    """Everything is fitted again in each. A site that cannot be left out is named among the cautions."""
    site_of = {name: job.study.profile(name).site for name in data.patient_ids}
    folds: dict[str | None, _Fold] = {}
    for site in sites:
        # Of the others, those who were held out before now serve to validate.
        splits: dict[str, Split] = {
            name: "test" if site_of[name] == site else "training" if split == "training" else "validation"
            for name, split in data.splits.items()
        }
        fold = data.split_as(splits)
        unseen = unseen_inputs(fold) + ["notes"] * has_bdbert
        obstacle = (
            (too_few_onsets(fold) and "the other sites have too few onsets")
            or (not fold.days["at_risk"][fold.rows("test")].any() and "it has no day at risk")
            or (not branches_with_input(job.preset, unseen) and "the other sites have no input")
        )
        if obstacle:
            cautions.append(f"The site {site} could not be left out: {obstacle}.")
            continue
        folder = work / f"site-{sha256(site.encode()).hexdigest()[:12]}"
        folds[site] = _Fold(
            fold,
            [
                Contender(name, fold, job.preset, unseen, job.seed, folder / name)
                for name in (BDNET, _BOOSTING)
            ],
        )
    if folds and has_bdbert:
        cautions.append(
            "With a site left out, BD-Net reads no notes, since its BD-BERT has learned from that site."
        )
    return folds


def _gather(
    job: BdNetJob, fold: _Fold, results: Iterator[tuple[dict[str, Answers], float]], total: int
) -> tuple[dict[str, Answers], BdNetFigures]:
    answers: dict[str, Answers] = {}
    entropy_nats = {}
    for contender in fold.contenders:
        found, entropy_nats[contender.name] = next(results)
        answers |= found
        job.on_progress("Training and scoring", 1 / total)
    answers = {BDNET: answers[BDNET], **untrained_rivals(fold.data, job.preset, job.true_risk), **answers}
    return answers, measure_held_out(fold.data.days[fold.data.rows("test")], answers, entropy_nats[BDNET])


def _p_values(
    days: Labels, answers: Mapping[str, Answers], held_out: BdNetFigures
) -> dict[str, dict[str, float | None]]:
    """Of each model against BD-Net. Each kind is one family for Holm's correction."""
    ours, at_risk = answers[BDNET], days["at_risk"]
    assert ours.risk is not None
    happened = days["onset"][at_risk] != NO_ONSET
    risks = {name: a.risk[at_risk] for name, a in answers.items() if a.risk is not None}
    right = {
        name: a.states.argmax(axis=1) == days["state"] for name, a in answers.items() if a.states is not None
    }
    our_risk, ours_right = risks.pop(BDNET), right.pop(BDNET)
    families: dict[str, dict[str, float | None]] = {
        "auprc_bootstrap": {name: held_out.onset[name].auprc_less_bdnets.p_value for name in risks},
        "auroc_delong": {name: delong_p(happened, risk, our_risk) for name, risk in risks.items()},
        "accuracy_bootstrap": {name: held_out.state[name].accuracy_less_bdnets.p_value for name in right},
        "accuracy_mcnemar": {name: mcnemar_p(theirs, ours_right) for name, theirs in right.items()},
    }
    return {kind: dict(zip(raw, holm([*raw.values()]), strict=True)) for kind, raw in families.items()}


def _plots(days: Labels, answers: Mapping[str, Answers], held_out: BdNetFigures) -> dict[str, str]:
    at_risk = days["at_risk"]
    happened = days["onset"][at_risk] != NO_ONSET
    shown = {name: answers[name] for name in (BDNET, _BOOSTING, DETECTOR, TRUE_RISK) if name in answers}
    plots: dict[str, str] = {}
    if 0 < happened.mean() < 1:
        auprcs = {name: found.auprc for name, found in held_out.onset.items()}
        risks = {name: a.risk[at_risk] for name, a in shown.items() if a.risk is not None}
        plots["Onset AUPRC with its 95% interval. The line is chance."] = interval_plot(
            auprcs, "AUPRC", held_out.prevalence
        )
        plots["Onset within 7 days."] = roc_plot({n: curves.roc(happened, risk) for n, risk in risks.items()})
    errors = {
        name: curves.risk_coverage(a.states.argmax(axis=1) == days["state"], -a.states.max(axis=1))
        for name, a in shown.items()
        if a.states is not None
    }
    plots["State errors, as the least confident days are left out."] = line_plot(
        errors, "Share of days answered", "Error rate"
    )
    return plots


def _cautions(job: BdNetJob) -> Iterator[str]:
    yield "moodwatch is research software, and these figures claim no clinical validity."
    if job.study.is_simulated:
        yield "The data is simulated, so these figures say nothing about real patients."
