import json
from math import log

import networkx as nx
import numpy as np
import pytest
from playwright.sync_api import expect
from sklearn.metrics import adjusted_rand_score

from benchmarks.support.diabetes130 import write_diabetes_study
from moodwatch.errors import InputError
from moodwatch.experiments.comorbidity.communities import girvan_newman, louvain, modularity, spectral
from moodwatch.experiments.comorbidity.graph import build_graph, centralities
from moodwatch.models.comorbidity import GraphThresholds
from moodwatch.simulation.admissions import COMMUNITIES
from tests.models.comorbidity.wards import run, table, write_ward


@pytest.fixture
def network_of(tmp_path):
    def find(code_sets, *options, **columns):
        study = write_ward(tmp_path / "study", code_sets, **columns)
        said = run("network", study, "--out", tmp_path / "out", *options).output
        return table(tmp_path / "out/nodes.csv"), table(tmp_path / "out/edges.csv"), said

    return find


@pytest.mark.parametrize("method", [louvain, girvan_newman, spectral])
def test_each_method_recovers_the_planted_communities(admissions, method):
    graph = build_graph(admissions, np.arange(len(admissions)), GraphThresholds())
    found = dict(
        zip((admissions.codes[c].name for c in graph.columns), method(graph.weights, 0), strict=True)
    )
    planted = {code[:3]: name for name, codes in COMMUNITIES.items() for code in codes}
    assert adjusted_rand_score(list(planted.values()), [found[code] for code in planted]) == 1


def test_girvan_newman_modularity_and_centralities_agree_with_networkx():
    rng = np.random.default_rng(0)
    weights = np.triu(rng.uniform(1, 9, (16, 16)) * (rng.random((16, 16)) < 0.22), 1)
    weights += weights.T
    graph = nx.from_numpy_array(weights)
    nx.set_edge_attributes(graph, {(a, b): 1 / w for a, b, w in graph.edges(data="weight")}, "length")

    def busiest(left):
        loads = nx.edge_betweenness_centrality(left, weight="length")
        return max(loads, key=loads.get)

    best = max(nx.community.modularity(graph, parts) for parts in nx.community.girvan_newman(graph, busiest))
    assert modularity(weights, girvan_newman(weights, 0)) == pytest.approx(best)
    own = centralities(weights)
    assert own["betweenness"] == pytest.approx([*nx.betweenness_centrality(graph, weight="length").values()])
    assert own["closeness"] == pytest.approx([*nx.closeness_centrality(graph, distance="length").values()])


def test_the_defaults_are_the_papers_thresholds_on_distinct_categories(network_of):
    sets = ["F32.1 F32.9 f411"] * 30 + ["F32 I10"] * 30 + ["F41 E11"] * 29 + ["E11"] * 21 + ["K21"] * 49
    nodes, edges, _ = network_of([*sets, *["I10"] * 200, *[""] * 41])
    assert dict(zip(nodes["code"], nodes["count"], strict=True)) == {
        "E11": 50,
        "F32": 60,
        "F41": 59,
        "I10": 230,
    }
    assert nodes["title"][1] == "Depressive episode"
    # F32 and I10 meet 30 times too, but less often than chance.
    [edge] = edges.itertuples(index=False)
    assert edge[:4] == ("F32", "F41", 30, pytest.approx(log(30 * 400 / (60 * 59)) * log(31)))


def test_codes_that_both_systems_have_stay_apart(network_of):
    nodes, edges, _ = network_of(["V45.1 E88.5"] * 50 + ["9:V45.1 9:E885 9:38.9"] * 50)
    assert list(nodes["code"]) == ["E88", "V45 (icd10)", "038", "E885", "V45 (icd9)"]
    assert list(nodes["title"].str.endswith("(ICD-9 chapter)")) == [False, False, True, True, True]
    assert len(edges) == 4


def test_the_five_code_rule_and_the_papers_cohort_are_settings(network_of):
    sets = ["A00 B00 C00 D00 E00"] * 60 + ["F32.0 F32.1 F32.2 F32.3 F41"] * 60
    stays = {"admitted": "2024-01-01", "discharged": ["2024-01-02", "2024-01-03"] * 60, "ymrs": 3}
    assert "Admissions: 60. Codes: 5." in network_of(sets, "--min-codes", 5)[2]
    assert "Admissions: 30." in network_of(sets, "--paper-cohort", **stays)[2]


def test_one_patients_many_admissions_are_no_significant_link(network_of):
    sets = ["F32 F41"] * 50 + ["I10 E11"] * 50 + ["K21"] * 50
    patients = ["regular"] * 50 + [f"p{index}" for index in range(100)]
    assert len(network_of(sets, patients=patients)[1]) == 2
    assert list(network_of(sets, "--fdr", 0.01, patients=patients)[1]["source"]) == ["E11"]


def test_thresholds_that_leave_nothing_bring_others_that_work(network_of):
    sets = [f"F{index}0 I{index}0" for index in range(1, 7)] * 12
    nodes, _, said = network_of(sets)
    assert nodes.empty
    assert "next to nothing" in said
    assert "--min-admissions 10 --min-pairs 5" in said
    assert "next to nothing" not in network_of(sets, "--min-admissions", 10, "--min-pairs", 5)[2]


def test_a_study_without_a_diagnosis_says_so(network_of, tmp_path):
    assert "next to nothing" in network_of([""] * 3)[2]
    (tmp_path / "study/diagnoses.csv").unlink()
    with pytest.raises(InputError, match=r"has no diagnoses\.csv"):
        run("network", tmp_path / "study", "--out", tmp_path / "out")


def test_methods_are_compared_with_given_groups_and_girvan_newman_has_a_limit(network_of, tmp_path):
    (tmp_path / "known.csv").write_text(
        "code;system;group\nF32;icd10;a\nI10;icd10;a\nF41;icd10;b\nI50;icd10;b\n"
    )
    options = "--reference", tmp_path / "known.csv", "--girvan-newman-limit", 3
    said = network_of(["F32 I10", "F41 I50"] * 50, *options)[2]
    divisions = json.loads((tmp_path / "out/communities.json").read_text())["comparison"]["divisions"]
    assert {name: (d["modularity"], d["reference_nmi"]) for name, d in divisions.items()} == {
        "Louvain": (0.5, 1),
        "Spectral": (0.5, 1),
    }
    assert "its limit is 3 linked codes" in said


def test_the_page_works_by_keyboard_asks_for_nothing_and_keeps_text_as_text(network_of, tmp_path, browser):
    name = "=</script><img src=x onerror=alert(1)>"
    (tmp_path / "groups.csv").write_text(f"code,system,group\nF31.8,icd10,{name}\n")
    nodes = network_of(["F31.81 F41 G47", "F31.1 E11"] * 50, "--groups", tmp_path / "groups.csv")[0]
    assert {f"'{name}", "F31"} < set(nodes["code"])
    with browser.new_context() as context:
        page, faults = context.new_page(), []
        page.on("pageerror", faults.append)
        page.on("console", faults.append)
        page.on("request", lambda asked: asked.url.endswith("network.html") or faults.append(asked.url))
        page.goto((tmp_path / "out/network.html").as_uri())
        page.get_by_label("Find").fill("onerror")
        page.locator("#list button").press("Enter")
        expect(page.locator("#heading")).to_have_text(name)
        expect(page.locator(".node.lit")).to_have_count(3)
        page.get_by_text("Reset").press("Tab")
        for key in ("ArrowUp", "ArrowLeft", "Enter"):
            page.keyboard.press(key)
        expect(page.locator(".node:focus")).to_have_attribute("aria-pressed", "true")
        expect(page.locator("#heading")).not_to_have_text(name)
        page.keyboard.press("Escape")
        expect(page.locator(".lit, img")).to_have_count(0)
    assert faults == []


def test_diabetes_130_has_the_counts_that_its_table_shows(real_data, tmp_path):
    write_diabetes_study(real_data / "clinical/diabetes130/diabetic_data.csv.gz", tmp_path / "study")
    assert "Admissions: 101,766." in run("network", tmp_path / "study", "--out", tmp_path).output
    codes = table(tmp_path / "study/diagnoses.csv")
    held = codes.assign(code=codes["code"].str.split(".").str[0].str.zfill(3)).drop_duplicates()
    counts = held["code"].value_counts()
    assert (
        table(tmp_path / "nodes.csv").set_index("code")["count"].to_dict() == counts[counts >= 50].to_dict()
    )
