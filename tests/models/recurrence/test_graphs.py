from zoneinfo import ZoneInfo

import numpy as np
import pytest
import torch

from moodwatch.epochs import Epochs
from moodwatch.events import Medication
from moodwatch.experiments.recurrence.paper.worlds import draw_cohort
from moodwatch.models.recurrence import (
    Courses,
    Encoder,
    Gnn,
    GnnArchitecture,
    GnnEnsemble,
    collate,
    epoch_reader,
)
from moodwatch.models.recurrence.graphs import NODE_FEATURES
from moodwatch.models.recurrence.landmarks import measure_instability, regimen_changes
from moodwatch.times import DAY_US, EPOCH_US, HOUR_US
from tests.models.recurrence.studies import on

COHORT = draw_cohort(200, 0)
ENCODER = Encoder.fit(COHORT.courses)
GRAPHS = ENCODER.graphs(COHORT.courses, COHORT.flipped)


def course(reported, measured=np.nan):
    courses = Courses.empty(1)
    courses.polarity[0, :4] = [0, 1, 2, 3]
    courses.measures[0, :4, 3], courses.measures[0, :4, 4] = reported, measured
    courses.regimen_changed[0, 2] = True
    return courses


def test_the_three_relations_join_the_right_episodes():
    assert ENCODER.graphs(course([0.9, 0.1, 0.8, 0.9])).sketch(0).edges == [
        *(("temporal", n, n + 1) for n in range(3)),
        ("pharmacological", 1, 2),
        *(("rhythm", *pair) for pair in ((0, 2), (0, 3), (2, 3))),
    ]


def test_our_own_rhythm_measure_comes_before_a_reported_one():
    graph = ENCODER.graphs(course([0.9, 0.1, 0.9, np.nan], [0.1, 0.9, np.nan, np.nan])).sketch(0)
    assert [edge for edge in graph.edges if edge[0] == "rhythm"] == [("rhythm", 1, 2)]


def test_what_training_lacked_is_hidden():
    bare = Courses(COHORT.courses.polarity, COHORT.courses.measures * np.nan, COHORT.courses.present & False)
    graphs = Encoder.fit(bare).graphs(course(0.9, 0.9))
    assert graphs.edge_counts.tolist() == [[3, 0, 0]]
    assert not graphs.nodes[..., NODE_FEATURES.index("rhythm_instability")].any()


def test_shuffling_keeps_the_edges_and_loses_their_labels():
    shuffled = GRAPHS.with_shuffled_relations(np.random.default_rng(0))
    assert (shuffled.edges.sum(axis=1) == GRAPHS.edges.sum(axis=1)).all()
    assert shuffled.edge_counts.sum(axis=0) == pytest.approx([GRAPHS.edges.sum() / 3] * 3, rel=0.1)


def test_a_layer_is_the_papers_equation():
    graph, layer = (
        GRAPHS[:1],
        Gnn(GnnArchitecture("rgcn"), len(NODE_FEATURES)).layers[0].requires_grad_(False),
    )
    incoming = torch.from_numpy(graph.edges[0]).float().mT
    nodes = torch.from_numpy(graph.nodes[0])
    messages = incoming / incoming.sum(dim=-1, keepdim=True).clamp(min=1) @ nodes @ layer.weight
    expected = nodes @ layer.root + messages.sum(dim=0) + layer.bias
    assert torch.allclose(layer(*collate(graph)[:3]), expected[graph.present[0]], atol=1e-5)


@pytest.mark.parametrize("layer", ["rgcn", "mlp", "gcn", "sage", "gat", "transformer"])
def test_a_patients_score_does_not_depend_on_the_others(layer):
    model = GnnEnsemble([Gnn(GnnArchitecture(layer), len(NODE_FEATURES), dropout=0.5)])
    assert model.logits(GRAPHS[7:8]) == pytest.approx(model.logits(GRAPHS[:20])[:, 7:8], abs=1e-5)


def test_an_absent_relation_sends_no_message():
    model = GnnEnsemble([Gnn(GnnArchitecture("rgcn"), len(NODE_FEATURES))])
    shares = model.message_shares(GRAPHS.without(["rhythm"]))
    assert shares[2] == 0 < shares[1] < shares[0]


@pytest.mark.parametrize(
    ("rows", "changed"),
    [
        ([(0, "lithium", {}), (150, "Lithium ", {})], [False, False, False]),
        ([(0, "lithium", {"end": on(150)}), (150, "valproate", {})], [False, True, False]),
        ([(0, "lithium", {"end": on(200)}), (200, "valproate", {})], [False, False, True]),
        ([(0, "lithium", {}), (250, "lithium", {"adherent": False})], [False, False, True]),
        ([(150, "lithium", {})], [False, False, False]),
    ],
    ids=["renewed", "switched", "switched as an episode ends", "lapsed", "the record begins late"],
)
def test_what_counts_as_a_change_of_medication(rows, changed):
    medications = [Medication(patient_id="p1", time=on(day), drug=drug, **more) for day, drug, more in rows]
    assert regimen_changes(medications, [on(100), on(200), on(300)]) == changed


def instability(jitter_h, worn_days=28, known_by_us=28 * DAY_US):
    rng = np.random.default_rng(0)
    epochs = Epochs.masked(np.arange(0, worn_days * DAY_US, EPOCH_US))
    shift_h = rng.uniform(-jitter_h, jitter_h, worn_days)[epochs.start_us // DAY_US]
    asleep = (epochs.start_us / HOUR_US - shift_h) % 24 < 8
    epochs["worn"][:], epochs["still"][:] = 1, np.where(asleep, 0.95, 0.05)
    epochs["activity"][:] = np.where(asleep, 3, 60) * rng.uniform(0.8, 1.2, len(epochs))
    reader = epoch_reader(epochs, epochs.start_us + EPOCH_US, known_by_us)
    return measure_instability(reader, 0, 28 * DAY_US, ZoneInfo("UTC"))


def test_instability_rises_with_irregular_nights():
    assert instability(0) < 0.05 < 0.15 < instability(4) < 1


def test_instability_needs_half_of_the_weeks_to_be_known():
    assert np.isfinite(instability(1, worn_days=14))
    assert np.isnan(instability(1, worn_days=7))
    assert np.isnan(instability(1, known_by_us=7 * DAY_US))
