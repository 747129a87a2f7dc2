"""Trains every model in every trial, and writes the served bundle, the figures and the page."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from loky import cpu_count
from markupsafe import Markup

from moodwatch.cores import parallel_map
from moodwatch.experiments.jobs import StageProgress, unheard
from moodwatch.experiments.recurrence.paper import published
from moodwatch.experiments.recurrence.paper.claims import LEVEL_AUC, Claim, judge
from moodwatch.experiments.recurrence.paper.entrants import (
    COMPARATORS,
    ENTRANTS,
    PAPER_MODELS,
    EntrantResult,
    run_entrant,
)
from moodwatch.experiments.recurrence.paper.findings import (
    EQUAL_PARAMETERS,
    THRESHOLDS,
    Outcomes,
    PaperFindings,
    gather,
    log10_bayes_factor,
)
from moodwatch.experiments.recurrence.paper.worlds import Group, ReproductionPlan, Trial, World, build_world
from moodwatch.experiments.recurrence.trainer import RecurrenceTrainer
from moodwatch.metrics import Bootstrap, Estimate, curves
from moodwatch.models import METRICS_FILE, REPORT_FILE, SHARES, Provenance, claim_folder
from moodwatch.models.recurrence import (
    CANDIDATES,
    RELATIONS,
    GnnEnsemble,
    RecurrenceManifest,
    restore_classifier,
)
from moodwatch.reports import (
    FAINT_COLOR,
    SERIES_COLORS,
    as_json,
    as_svg,
    draw_graph,
    interval_plot,
    line_plot,
    reliability_plot,
    render_page,
    report_axes,
    roc_plot,
)

_ROC_RESAMPLES = 400
_RELIABILITY_BINS: dict[Group, int] = {"test": 5, "fresh": 10}
_TITLES = {name: entrant.title for name, entrant in ENTRANTS.items()}


def render_report(
    findings: PaperFindings, claims: Sequence[Claim], world: World, first: Mapping[str, EntrantResult]
) -> str:
    compared = [name for name in ENTRANTS if not name.startswith("without_")]
    bics = {name: own.test_bic for name, own in findings.criteria.items()}
    plots = {
        "roc": _roc(findings, world, first),
        "auc": interval_plot(
            {_TITLES[name]: findings.scores["test"][name].auc for name in PAPER_MODELS},
            "AUC",
            published.SCORES["auc"][0],
        ),
        "served": _served(world, first[findings.served]),
        "bic": _bars({"Ours": {_TITLES[name]: bics[name] for name in PAPER_MODELS}}, "BIC", digits=1),
        "splits": _over_splits(findings, compared),
        "ablation": _ablation(findings),
        "messages": _messages(findings),
        "bayes": _bars(
            {"Ours": {_TITLES[name]: log10_bayes_factor(bics["rgcn"], bics[name]) for name in COMPARATORS}},
            "log10 Bayes factor for the R-GCN",
            digits=1,
            reference=published.DECISIVE_LOG10_BAYES_FACTOR,
        ),
    }
    for group in _RELIABILITY_BINS:
        plots |= _calibration_and_benefit(world, first, group)
    return render_page(
        __package__,
        "reproduction.html",
        f=findings,
        claims=claims,
        plots=plots,
        examples=_examples(world, first["rgcn"]),
        titles=_TITLES,
        compared=compared,
        paper_models=PAPER_MODELS,
        paper=published,
        paper_scores={name: Estimate(*figure) for name, figure in published.SCORES.items()},
        equal_parameters=EQUAL_PARAMETERS,
        log10_bayes_factor=log10_bayes_factor,
        level_auc=LEVEL_AUC,
    )


def _roc(findings: PaperFindings, world: World, first: Mapping[str, EntrantResult]) -> Markup:
    test = world.cases["test"]
    sample = Bootstrap(test.patient, min(_ROC_RESAMPLES, findings.plan.resamples))
    return roc_plot(
        {
            _TITLES[name]: curves.roc_with_band(test.recurred, first[name].risk("test"), sample)
            for name in PAPER_MODELS
        }
    )


def _calibration_and_benefit(
    world: World, first: Mapping[str, EntrantResult], group: Group
) -> dict[str, Markup]:
    recurred = world.cases[group].recurred
    risks = {_TITLES[name]: first[name].risk(group) for name in PAPER_MODELS}
    unscaled = {"R-GCN, unscaled": first["rgcn"].score(group)}
    bins = {
        name: curves.reliability(recurred, risk, _RELIABILITY_BINS[group])
        for name, risk in (risks | unscaled).items()
    }
    policies = {"Treat all": np.ones(len(recurred)), "Treat none": np.zeros(len(recurred))}
    benefits, guides = (
        {name: curves.decision_curve(recurred, risk, THRESHOLDS) for name, risk in named.items()}
        for named in (risks, policies)
    )
    return {
        f"calibration_{group}": reliability_plot(bins),
        f"benefit_{group}": line_plot(
            benefits, "Threshold", "Net benefit", guides=guides, y_range=(-0.05, 0.32)
        ),
    }


def _served(world: World, served: EntrantResult) -> Markup:
    risks = {"Recalibrated": served.risk("fresh"), "Unscaled": served.score("fresh")}
    recurred, bins = world.cases["fresh"].recurred, _RELIABILITY_BINS["fresh"]
    return reliability_plot({name: curves.reliability(recurred, risk, bins) for name, risk in risks.items()})


def _over_splits(findings: PaperFindings, names: Sequence[str]) -> Markup:
    aucs = {_TITLES[name]: findings.over_splits(name) for name in names}
    ranges = {name: Estimate(own.mean(), own.min(), own.max()) for name, own in aucs.items()}
    return interval_plot(
        dict(sorted(ranges.items(), key=lambda pair: -aucs[pair[0]].mean())), "AUC", findings.oracle_auc
    )


def _ablation(findings: PaperFindings) -> Markup:
    full = findings.over_splits("rgcn")
    ours = {name: float(np.mean(full - findings.over_splits(f"without_{name}"))) for name in RELATIONS}
    return _bars({"Ours": ours, "The paper": published.ABLATION_DROPS}, "AUC lost without the relation")


def _messages(findings: PaperFindings) -> Markup:
    shares = findings.message_shares
    series = {
        "Ours": shares["all"],
        "The paper": published.MESSAGE_SHARES,
        "Ours, recurrences": shares["recurred"],
    }
    return _bars(series, "Share of the message norm")


def _bars(
    series: Mapping[str, Mapping[str, float]], label: str, digits: int = 3, reference: float | None = None
) -> Markup:
    with report_axes((4.6, 2.9)) as axes:
        height = 0.8 / len(series)
        for place, (name, values) in enumerate(series.items()):
            bars = axes.barh(
                np.arange(len(values)) + (place + 0.5) * height - 0.4,
                list(values.values()),
                height,
                label=name,
                color=SERIES_COLORS[place],
                hatch=("", "///", "...")[place],
                edgecolor="white",
            )
            axes.bar_label(bars, fmt=f"{{:z.{digits}f}}", padding=3, fontsize=8.5)
            axes.set_yticks(range(len(values)), list(values))
        if reference is not None:
            axes.axvline(reference, color=FAINT_COLOR, linestyle=":")
        if len(series) > 1:
            axes.figure.legend(loc="outside lower center", ncols=len(series))
        axes.use_sticky_edges = False
        axes.margins(x=0.2)
        axes.invert_yaxis()
        axes.set_xlabel(label)
        return as_svg(axes, label)


def _examples(world: World, rgcn: EntrantResult) -> dict[str, tuple[Markup, float, float]]:
    """Of each outcome, the test patient at the median risk, so that nobody picks the ones that look best."""
    test, risk = world.cases["test"], rgcn.risk("test")
    examples = {}
    for name, own in {
        "A patient who relapsed": test.recurred,
        "A patient who stayed well": ~test.recurred,
    }.items():
        row = int(np.flatnonzero(own)[np.argsort(risk[own])[own.sum() // 2]])
        examples[name] = draw_graph(test.graphs.sketch(row)), risk[row], world.cohorts["test"].true_risk[row]
    return examples


def reproduce(
    plan: ReproductionPlan, out: Path, on_progress: StageProgress
) -> tuple[PaperFindings, list[Claim]]:
    claim_folder(out / "bundle", RecurrenceManifest)
    return write_up(plan, run_trials(plan, cpu_count(), on_progress), out)


def run_trials(plan: ReproductionPlan, processes: int, on_progress: StageProgress = unheard) -> Outcomes:
    """Each model is seeded by itself, so the number of processes changes nothing."""
    # The tuned trials take longest, and go first so that no core waits at the end.
    jobs = [(Trial(relations_matter=False), name) for name in dict.fromkeys((*PAPER_MODELS, *CANDIDATES))]
    jobs += [(Trial(split), name) for split in range(plan.splits) for name in ENTRANTS]
    outcomes: defaultdict[Trial, dict[str, EntrantResult]] = defaultdict(dict)
    with parallel_map(min(processes, len(ENTRANTS))) as each:
        for (trial, name), outcome in zip(
            jobs, each(partial(run_entrant, plan), *zip(*jobs, strict=True)), strict=True
        ):
            outcomes[trial][name] = outcome
            on_progress(1 / len(jobs))
    return outcomes


def write_up(plan: ReproductionPlan, outcomes: Outcomes, out: Path) -> tuple[PaperFindings, list[Claim]]:
    first = outcomes[Trial()]
    models = {name: restore_classifier(name, first[name].weights) for name in CANDIDATES}
    findings = gather(plan, outcomes, GnnEnsemble.restore("rgcn", first["rgcn"].weights))
    claims, world = judge(findings), build_world(plan, Trial())
    origin = Provenance.of("the paper's cohort", True, plan.seed, world.splits)
    cases = {split: world.cases[split] for split in SHARES}
    RecurrenceTrainer(lambda: models, world.encoder, cases, origin).write(out / "bundle")
    (out / METRICS_FILE).write_text(as_json({**vars(findings), "claims": claims}), encoding="utf-8")
    (out / REPORT_FILE).write_text(render_report(findings, claims, world, first), encoding="utf-8")
    return findings, claims
