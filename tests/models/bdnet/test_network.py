import subprocess
import sys
from dataclasses import replace
from itertools import combinations

import pytest
import torch
from torch.testing import assert_close

from benchmarks.support.plain_bdnet import plain_logits
from moodwatch.models.bdnet import PRESETS, BdNet, Members
from moodwatch.models.bdnet.branches import EpisodeGraph, NoteAggregator
from moodwatch.models.bdnet.layers import stack
from moodwatch.models.bdnet.network import Ensemble, WeekBatch
from moodwatch.models.bdnet.presets import BRANCHES, InputSizes
from moodwatch.models.bdnet.signal_encoders import Packing, Tcan

NAN = float("nan")
SIZES = InputSizes(signals=7, clock=3, days=7, measures=5, rhythm=4, ratings=2, note=6, episode=4, history=3)
COMPACT = PRESETS["compact"].architecture
PRESENCE = {
    "signals": "signals",
    "notes": "note_age_days",
    "episodes": "episode_age_days",
    "diary": "daily_z",
}


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def random_batch(size, steps=40):
    weeks = size, 2, steps
    return WeekBatch(
        signals=torch.randn(*weeks, 7).masked_fill(torch.rand(*weeks, 1) < 0.3, NAN),
        observed=torch.rand(*weeks, 7),
        clock=torch.randn(*weeks, 3),
        daily_z=torch.randn(size, 7, 5),
        rhythm=torch.rand(size, 4),
        ratings=torch.full((size, 2), NAN),
        notes=torch.randn(size, 3, 6),
        note_age_days=torch.tensor([2, 90, NAN]).repeat(size, 1),
        episodes=torch.randn(size, 3, 4),
        episode_age_days=torch.tensor([50, 300, NAN]).repeat(size, 1),
        episode_severity=torch.rand(size, 3),
        history=torch.rand(size, 3),
        known_state=torch.zeros(size),
        pole=torch.zeros(size, 2),
    )


@pytest.mark.parametrize("stacked", [False, True])
def test_packed_weeks_give_what_a_loop_under_a_dense_mask_gives(stacked):
    members, batch = Members(COMPACT, SIZES).eval(), random_batch(5, steps=150)
    for weights in members.parameters():
        weights.data += 0.1 * torch.randn_like(weights)  # or every layer norm would be the same
    batch.signals[0, :, :140] = batch.signals[1, 0] = batch.signals[2, 1] = NAN
    assert_close(Ensemble(members, stacked)(batch), plain_logits(members, batch), atol=1e-4, rtol=1e-4)


def test_stacked_members_run_in_bfloat16_as_on_a_gpu():
    members, batch = Members(COMPACT, SIZES).eval(), random_batch(3)
    tcans, inputs = [member.encoders["signals"] for member in members], [part[:, 0] for part in batch[:3]]
    with torch.no_grad():
        exact = torch.cat([tcan(*inputs) for tcan in tcans])
        with torch.autocast("cpu", torch.bfloat16):
            assert_close(stack(tcans, torch.bfloat16)(*inputs).float(), exact, atol=0.03, rtol=0)
            assert members[0](batch).onset.isfinite().all()


def test_a_step_of_the_tcan_hears_the_whole_past_and_none_of_the_future():
    tcan, inputs = Tcan(COMPACT, SIZES), [torch.randn(1, 200, size) for size in (7, 7, 3)]
    packing = Packing.of(torch.ones(1, 200, dtype=torch.bool))
    before = tcan.slots(*inputs, packing)
    inputs[0][0, 50] += 3
    change = (tcan.slots(*inputs, packing) - before).abs().amax(-1).flatten()
    assert (change[:50] == 0).all()
    assert (change[50:] > 0).all()


def test_a_recent_note_outweighs_an_old_one_and_a_later_one_counts_for_nothing():
    aggregator, notes = NoteAggregator(COMPACT, 6), torch.randn(1, 2, 6)
    now, in_between, before_both = aggregator(
        notes, torch.tensor([[1.0, 400]]), torch.tensor([[0, 200.0, 500]])
    )[0]

    def alone(index, age_days):
        return aggregator(notes[:, index, None], torch.tensor([[age_days]]), torch.zeros(1, 1))[0, 0]

    assert_close(now, alone(0, 1.0))
    assert_close(in_between, alone(1, 200.0))
    assert (before_both == 0).all()


def test_messages_pass_from_earlier_episodes_to_later_ones_within_a_patient():
    graph, seen = EpisodeGraph(COMPACT, 4), []
    graph.layers[-1].register_forward_hook(lambda layer, inputs, output: seen.append(output))
    nodes, ages = torch.randn(2, 3, 4), torch.tensor([[10.0, 200, 400], [30, NAN, NAN]])
    graph(nodes, ages, torch.ones(2, 3))
    nodes[0, 1] += 1
    graph(nodes, ages, torch.ones(2, 3))
    assert (seen[0] != seen[1]).any(1).tolist() == [True, True, False, False]


def test_a_loaded_bundles_episode_graph_answers_as_pytorch_geometrics_does():
    taught, loaded = EpisodeGraph(COMPACT, 4), EpisodeGraph(COMPACT, 4, trained=True)
    for weights in taught.parameters():
        weights.data += torch.randn_like(weights)
    loaded.load_state_dict(taught.state_dict())
    ages = torch.tensor([[10.0, 12, 400], [30, NAN, NAN], [NAN, NAN, NAN]])
    for rows in (slice(None), slice(2, None)):
        inputs = torch.randn(3, 3, 4)[rows], ages[rows], torch.rand(3, 3)[rows]
        assert_close(loaded(*inputs), taught(*inputs), rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("count", range(len(BRANCHES) + 1))
def test_any_modalities_may_be_absent_and_then_have_no_say(count):
    for absent in combinations(BRANCHES, count):
        member, batch = BdNet(COMPACT, SIZES).eval(), random_batch(2)
        for branch in absent:
            getattr(batch, PRESENCE[branch]).fill_(NAN)
        logits = member(batch)
        sum(part.sum() for part in logits).backward()
        assert all(part.isfinite().all() for part in logits)
        for branch, encoder in member.encoders.items():
            gradient = sum(p.grad.abs().sum() for p in encoder.parameters() if p.grad is not None)
            assert gradient == 0 if branch in absent else gradient > 0


def test_a_branch_that_is_switched_off_has_no_weights_and_no_say():
    member = BdNet(replace(COMPACT, branches=("signals", "notes", "episodes")), SIZES).eval()
    batch = random_batch(2)
    assert not any("diary" in name for name in member.state_dict())
    assert_close(member(batch), member(batch._replace(daily_z=batch.daily_z + 3)))


def test_the_paper_preset_reads_all_2016_steps_with_ten_members():
    paper = PRESETS["paper"].architecture
    assert (paper.members, paper.epochs_per_step) == (10, 1)
    with torch.no_grad():
        logits = Ensemble(Members(replace(paper, members=2), SIZES))(random_batch(1, steps=2016))
    assert (logits.state.shape, logits.onset.shape) == ((2, 1, 5), (2, 1, 2))
    assert logits.state.isfinite().all()
    assert not torch.allclose(*logits.state)


def test_the_network_imports_without_the_rest_of_the_stack():
    others = ["pydantic", "faust", "psycopg", "sqlalchemy", "numba", "transformers", "loky", "more_itertools"]
    code = f"import sys; sys.modules.update(dict.fromkeys({others})); import moodwatch.models.bdnet.network"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (0, "")
