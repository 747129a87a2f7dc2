"""Trains every model in every trial, and writes the report, the figures and the served bundle."""

from collections import defaultdict
from functools import partial
from pathlib import Path

from loky import cpu_count

from moodwatch.cores import parallel_map
from moodwatch.experiments.progress import StageProgress, unheard
from moodwatch.experiments.recurrence.paper.claims import Claim, judge
from moodwatch.experiments.recurrence.paper.entrants import ENTRANTS, PAPER_MODELS, Outcome, run_entrant
from moodwatch.experiments.recurrence.paper.findings import Findings, Outcomes, gather
from moodwatch.experiments.recurrence.paper.report import render_report
from moodwatch.experiments.recurrence.paper.worlds import Plan, Trial, build_world
from moodwatch.experiments.recurrence.train import write_best
from moodwatch.models import METRICS_FILE, REPORT_FILE, SHARES, Provenance, claim_folder
from moodwatch.models.recurrence import CANDIDATES, Ensemble, RecurrenceManifest, restore
from moodwatch.reports import as_json


def reproduce(plan: Plan, out: Path, on_progress: StageProgress) -> tuple[Findings, list[Claim]]:
    claim_folder(out / "bundle", RecurrenceManifest)
    return write_up(plan, run_trials(plan, cpu_count(), on_progress), out)


def run_trials(plan: Plan, processes: int, on_progress: StageProgress = unheard) -> Outcomes:
    """Each model is seeded by itself, so the number of processes changes nothing."""
    # The tuned trials take longest, and go first so that no core waits at the end.
    jobs = [(Trial(relations_matter=False), name) for name in dict.fromkeys((*PAPER_MODELS, *CANDIDATES))]
    jobs += [(Trial(split), name) for split in range(plan.splits) for name in ENTRANTS]
    outcomes: defaultdict[Trial, dict[str, Outcome]] = defaultdict(dict)
    with parallel_map(min(processes, len(ENTRANTS))) as each:
        for (trial, name), outcome in zip(
            jobs, each(partial(run_entrant, plan), *zip(*jobs, strict=True)), strict=True
        ):
            outcomes[trial][name] = outcome
            on_progress(1 / len(jobs))
    return outcomes


def write_up(plan: Plan, outcomes: Outcomes, out: Path) -> tuple[Findings, list[Claim]]:
    first = outcomes[Trial()]
    models = {name: restore(name, first[name].weights) for name in CANDIDATES}
    findings = gather(plan, outcomes, Ensemble.restore("rgcn", first["rgcn"].weights))
    claims, world = judge(findings), build_world(plan, Trial())
    origin = Provenance.of("the paper's cohort", True, plan.seed, world.splits)
    write_best(out / "bundle", models, world.encoder, {split: world.cases[split] for split in SHARES}, origin)
    (out / METRICS_FILE).write_text(as_json({**vars(findings), "claims": claims}), encoding="utf-8")
    (out / REPORT_FILE).write_text(render_report(findings, claims, world, first), encoding="utf-8")
    return findings, claims
