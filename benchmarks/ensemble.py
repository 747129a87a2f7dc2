"""Times BD-Net's `paper` preset beside the plain way, with the same weights and precision.

It needs only torch, PyTorch Geometric and safetensors: where moodwatch is not installed, set
PYTHONPATH=shared. The weights are random, which changes no timing.
"""

import json
import time

import torch
from support.plain_bdnet import plain_logits

from moodwatch.models import mixed_precision
from moodwatch.models.bdnet import PRESETS, Members, student_of
from moodwatch.models.bdnet.network import Ensemble, WeekBatch
from moodwatch.models.bdnet.presets import InputSizes

PAPER = PRESETS["paper"]
SIZES = InputSizes(
    signals=7, clock=3, days=7, measures=20, rhythm=6, ratings=8, note=768, episode=12, history=3
)
WEEK_STEPS = 2016
MISSING_SHARE = 0.083  # the paper's
CPU_PATIENTS, CPU_ROUNDS = 4, 3
COHORT, GPU_BATCH, GPU_PLAIN_BATCH = 2847, 256, 64


def weeks(patients, architecture, missing_share=MISSING_SHARE):
    """Patients with a gap each day, 17 notes and 6 episodes, all from before they had a wristband."""
    steps, shape = WEEK_STEPS // architecture.epochs_per_step, (patients, 1 + architecture.onset_weeks)
    time_of_day = (torch.arange(steps) * 7 / steps + torch.rand(*shape, 1)) % 1
    signals = torch.randn(*shape, steps, SIZES.signals)
    signals[time_of_day < missing_share] = signals[:, 1:] = torch.nan

    def ages(slots, filled):
        return (
            (torch.rand(patients, slots) * 90).cumsum(1).masked_fill(torch.arange(slots) >= filled, torch.nan)
        )

    return WeekBatch(
        signals=signals,
        observed=signals.isfinite().float(),
        clock=torch.randn(*shape, steps, SIZES.clock),
        daily_z=torch.randn(patients, SIZES.days, SIZES.measures),
        rhythm=torch.rand(patients, SIZES.rhythm),
        ratings=torch.rand(patients, SIZES.ratings),
        notes=torch.randn(patients, architecture.max_notes, SIZES.note),
        note_age_days=ages(architecture.max_notes, 17),
        episodes=torch.randn(patients, architecture.max_episodes, SIZES.episode),
        episode_age_days=ages(architecture.max_episodes, 6),
        episode_severity=torch.rand(patients, architecture.max_episodes),
        history=torch.rand(patients, SIZES.history),
        known_state=torch.zeros(patients),
        pole=torch.zeros(patients, 2),
    )


def in_batches(score, batch, size, device="cpu"):
    """The clock includes moving the inputs to the device and the answers back."""
    parts = zip(*(values.split(size) for values in batch), strict=True)
    logits = [score(WeekBatch(*(values.to(device) for values in part))) for part in parts]
    return torch.cat([torch.cat([one.state.softmax(-1), one.onset.sigmoid()], -1) for one in logits], 1).cpu()


def best_seconds(ways, rounds):
    """The ways take turns, so that a busy moment falls on all alike. Returns times and answers."""
    seconds, answers = dict.fromkeys(ways, float("inf")), {}
    for _ in range(rounds):
        for name, way in ways.items():
            start = time.perf_counter()
            answers[name] = way()
            seconds[name] = min(seconds[name], time.perf_counter() - start)
    return seconds, answers


def on_cpu(members):
    student = student_of(PAPER).architecture
    ours, small = Ensemble(members), Ensemble(Members(student, SIZES))
    batch, small_batch = weeks(CPU_PATIENTS, PAPER.architecture), weeks(CPU_PATIENTS, student)
    unbroken = weeks(CPU_PATIENTS, PAPER.architecture, missing_share=0)

    def plain(part):
        return plain_logits(members, part)

    seconds, answers = best_seconds(
        {
            "plain": lambda: in_batches(plain, batch, CPU_PATIENTS),
            "plain, singly": lambda: in_batches(plain, batch, 1),
            "ours": lambda: in_batches(ours, batch, CPU_PATIENTS),
            "ours, no gaps": lambda: in_batches(ours, unbroken, CPU_PATIENTS),
            "student": lambda: in_batches(small, small_batch, CPU_PATIENTS),
        },
        CPU_ROUNDS,
    )
    plain_s = min(seconds["plain"], seconds["plain, singly"])
    return {
        "cpu_threads": torch.get_num_threads(),
        "cpu_plain_s_per_patient": plain_s / CPU_PATIENTS,
        "cpu_s_per_patient": seconds["ours"] / CPU_PATIENTS,
        "cpu_speedup": plain_s / seconds["ours"],
        "cpu_speedup_without_gaps": plain_s / seconds["ours, no gaps"],
        "student_speedup": plain_s / seconds["student"],
        "student_speedup_over_ours": seconds["ours"] / seconds["student"],
        "max_probability_error": float((answers["ours"] - answers["plain"]).abs().max()),
    }


def on_gpu(members):
    ours, batch = Ensemble(members.cuda()), weeks(COHORT, PAPER.architecture)
    seconds, answers = best_seconds(
        {
            "plain": lambda: in_batches(
                lambda part: plain_logits(members, part), batch, GPU_PLAIN_BATCH, "cuda"
            ),
            "ours": lambda: in_batches(ours, batch, GPU_BATCH, "cuda"),
        },
        rounds=2,
    )
    member = members.networks[0].train()
    optimizer = torch.optim.AdamW(member.parameters(), fused=True)
    lesson = WeekBatch(*(values[: PAPER.schedule.batch_size].cuda() for values in batch))

    def training_step():
        with mixed_precision(ours.device):
            loss = sum(head.float().square().mean() for head in member(lesson))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        torch.cuda.synchronize()

    return {
        "gpu": torch.cuda.get_device_name(),
        "gpu_cohort_s": seconds["ours"],
        "gpu_speedup": seconds["plain"] / seconds["ours"],
        "gpu_max_probability_error": float((answers["ours"] - answers["plain"]).abs().max()),
        "gpu_training_step_s": best_seconds({"step": training_step}, rounds=10)[0]["step"],
    }


if __name__ == "__main__":
    torch.manual_seed(0)
    paper_members = Members(PAPER.architecture, SIZES).eval()
    figures = on_cpu(paper_members)
    figures |= dict.fromkeys(["gpu", "gpu_cohort_s", "gpu_speedup", "gpu_training_step_s"])
    if torch.cuda.is_available():
        figures |= on_gpu(paper_members)
    print(json.dumps({name: float(f"{v:.3g}") if isinstance(v, float) else v for name, v in figures.items()}))
