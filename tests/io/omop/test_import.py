import gzip

import pandas as pd
import psycopg
import pyarrow
import pytest
from typer.testing import CliRunner

import moodwatch
from moodwatch.errors import InputError, MoodwatchError
from moodwatch.io.omop import csv_source, import_omop, open_source
from moodwatch.io.omop.episodes import CodedEpisode, join_episodes, meaning_of_code, meaning_of_name
from moodwatch.io.omop.records import drug_class, scale_named
from moodwatch.store import open_embedded
from moodwatch.store.data import read_records
from moodwatch.times import DAY_US, MAX_TIME_US
from moodwatch_services.cli.main import app
from tests.io.omop.site import ANN, BOB, load_cdm, write_cdm
from tests.servers.timescale import new_database


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def imported(source, out, *options):
    run("import", "omop", source, "--out", out, *options)
    return {file.stem: pd.read_csv(file, dtype=str, keep_default_na=False) for file in out.rglob("*.csv")}


def rows(tables):
    return {name: sorted(table.itertuples(index=False, name=None)) for name, table in tables.items()}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return write_cdm(tmp_path_factory.mktemp("site") / "cdm")


@pytest.fixture(scope="module")
def study(site):
    return rows(imported(site, site.parent / "study"))


def test_people_stays_and_their_first_ratings(study):
    assert study["patients"] == [(ANN, "female", "1980", ""), (BOB, "", "", "")]
    assert study["admissions"] == [
        (ANN, "1", "2020-03-01T00:00:00", "2020-03-10T23:59:59", "2020-03-02T09:30:00", "31.0", "", "27.0"),
        (BOB, "3", "2010-01-01T00:00:00", "2010-01-05T23:59:59", "", "", "", ""),
        (BOB, "4", "", "", "", "", "", ""),
    ]
    assert [row[2:] for row in study["assessments"]] == [
        ("", "", "21.0", "2.0", "2020-03-01T08:00:00"),
        ("31.0", "", "", "", "2020-03-02T09:30:00"),
        ("", "9.0", "", "", "2020-04-01T23:59:59"),
    ]


def test_a_code_that_fits_both_systems_follows_its_stay_or_is_reported(site, tmp_path):
    lines = (site / "observation.csv").read_text().splitlines()
    (write_cdm(tmp_path / "cdm") / "observation.csv").write_text("\n".join(lines[:-1]))
    found = rows(imported(tmp_path / "cdm", tmp_path / "out"))
    assert found["diagnoses"] == [
        *(("1", code, "icd10") for code in ("E87.1", "F31.2", "Z59.0")),
        *(("3", code, "icd9") for code in ("296.80", "E871")),
    ]
    assert [row[3] for row in found["unmapped"] if "fits both" in row[2]] == ["V45.1", "V45.2"]


def test_episode_codes_join_and_are_known_at_discharge(study):
    assert study["episodes"] == [
        (ANN, "2020-03-01T00:00:00", "2020-04-01T23:59:59", "manic", "true", "2020-03-10T23:59:59"),
        (ANN, "2021-01-01T00:00:00", "", "depressive", "false", "2021-01-01T23:59:59"),
    ]


def test_drugs_are_named_and_merged_and_notes_lose_their_identifiers(study):
    assert [row[2:5] for row in study["medications"]] == [
        ("Lithium carbonate 300 MG", "2020-06-01T23:59:59", "lithium"),
        ("concept 99", "", ""),
    ]
    [(_, _, text, _)] = study["notes"]
    assert text.endswith('\n"Sleeps", badly.')
    assert not any(secret in str(study) for secret in ("Alvarez", "555", "MRN-77"))


def test_a_drug_for_something_else_is_told_from_one_that_only_a_code_names():
    names = "Quetiapine 50 MG", "Amoxicillin 500 MG", "concept 99", "00093-4155", "Domperidone"
    assert [*map(drug_class, names)] == ["antipsychotic", "other", None, None, "other"]


def test_every_row_is_imported_or_accounted_for(site, tmp_path):
    said = run("import", "omop", site, "--out", tmp_path)
    counts = {line.split()[0]: line.split()[1:] for line in said.partition("\n\n")[0].splitlines()[1:]}
    assert {table: tuple(map(int, figures)) for table, figures in counts.items()} == {
        "person": (2, 2, 0),
        "visit_occurrence": (5, 3, 2),
        "condition_occurrence": (10, 5, 5),
        "measurement": (8, 4, 4),
        "observation": (3, 3, 0),
        "drug_exposure": (4, 3, 1),
        "note": (2, 1, 1),
    }
    assert "Sinus rhythm" in (tmp_path / "omop/unmapped.csv").read_text()


@pytest.mark.parametrize(
    ("days_and_meanings", "episodes"),
    [
        ([(0, "hypomanic"), (50, "manic"), (120, "manic")], [(0, 51, "manic"), (120, 121, "manic")]),
        ([(0, "manic"), (10, "remission"), (20, "manic")], [(0, 1, "manic"), (20, 21, "manic")]),
        ([(0, "manic"), (0.5, "depressive")], [(0, 0.5, "manic"), (0.5, 1.5, "depressive")]),
        ([(0, "manic"), (0, "remission"), (0, "depressive")], [(0, 1, "mixed")]),
    ],
)
def test_the_rule_for_episodes(days_and_meanings, episodes):
    spans = [
        CodedEpisode(day * DAY_US, (day + 1) * DAY_US, 0, meaning, False, False)
        for day, meaning in days_and_meanings
    ]
    assert [
        (e.start_us / DAY_US, e.end_us / DAY_US, e.meaning) for e in join_episodes(spans[::-1])
    ] == episodes


def test_what_codes_and_names_mean():
    assert [meaning_of_code("icd9", code) for code in ("296.44", "296.46", "296.33")] == [
        "manic",
        "remission",
        None,
    ]
    assert [meaning_of_code("icd10", code) for code in ("F30.4", "F31.81", "F32.2")] == [
        "remission",
        "unspecified",
        None,
    ]
    names = "Manic-depressive illness", "Trichotillomania", "Family history of bipolar disorder", "Hypomania"
    assert list(map(meaning_of_name, names)) == ["unspecified", None, None, "hypomanic"]
    names = "Hamilton rating scale for depression", "Hamilton anxiety scale", "Recall [MMSE]", "HAMD-21"
    assert list(map(scale_named, names)) == ["hamd", None, None, None]
    names = "Hamilton's 17-item depression score", "Hamilton item 1: depression"
    assert list(map(scale_named, names)) == ["hamd", None]


def test_other_spellings_of_the_files_give_the_same_study(study, tmp_path):
    cdm = write_cdm(tmp_path / "cdm", ";")
    for file in list(cdm.iterdir()):
        header, _, rest = file.read_text().partition("\n")
        saved = f"\ufeff{header.upper().replace('_', ' ')}\n{rest}{';' * header.count(';')}\n  \n{header}\n"
        (cdm / f"{file.stem.upper()}.csv.gz").write_bytes(gzip.compress(saved.encode()))
        file.unlink()
    assert rows(imported(cdm, tmp_path / "out")) == study


@pytest.mark.parametrize(
    ("name", "addition", "cause"),
    [
        ("note", b"1,2020-01-01,Mrs Secret,more\n", "row 4: has more or fewer cells than the header$"),
        ("note", b"1,2020-01-01,caf\xe9\n", "is not UTF-8 text"),
        ("person", b"9.0072E+15,0,1980,\n", "row 4: person_id '9.0072E.15' is not a whole number"),
        ("drug_exposure", f"{ANN},13,soon,\n".encode(), "row 6: drug_exposure_start_date 'soon'"),
    ],
)
def test_a_broken_file_is_named_and_leaves_no_study(tmp_path, name, addition, cause):
    with (write_cdm(tmp_path / "cdm") / f"{name}.csv").open("ab") as file:
        file.write(addition)
    with pytest.raises(InputError, match=cause):
        imported(tmp_path / "cdm", tmp_path / "out")
    assert not any((tmp_path / "out").iterdir())


def test_a_visit_is_a_stay_by_its_days_however_they_are_spelled(tmp_path):
    (tmp_path / "person.csv").write_text("person_id\n1\n")
    (tmp_path / "visit_occurrence.csv").write_text(
        "visit_occurrence_id,person_id,visit_concept_id,visit_start_date,visit_end_date\n"
        "1,1,9202,1/13/2020 9:00,1/13/2020 9:30\n2,1,9202,3/4/2020,3/2/2020\n3,1,9202,3/4/2020,3/12/2020\n"
    )
    stays = rows(imported(tmp_path, tmp_path / "out"))["admissions"]
    assert [stay[1:4] for stay in stays] == [("3", "2020-03-04T00:00:00", "2020-03-12T23:59:59")]


def test_a_cdm_of_people_alone_is_a_study(tmp_path):
    (tmp_path / "person.csv").write_text("person_id\n1\n")
    assert "Not in the source: visit_occurrence," in run(
        "import", "omop", tmp_path, "--out", tmp_path / "out"
    )
    assert len(moodwatch.read_study(tmp_path / "out").records("1")) == 1


def test_a_folder_with_files_in_it_is_left_alone(site):
    with pytest.raises(InputError, match="is not empty"):
        imported(site, site)


def test_memory_does_not_grow_with_the_measurements(tmp_path, monkeypatch):
    monkeypatch.setattr(csv_source, "_BLOCK_BYTES", 2**17)
    cdm = write_cdm(tmp_path / "cdm")
    with (cdm / "measurement.csv").open("a") as file:
        file.writelines(f"{ANN},0,2020-04-01,,140,sodium {'x' * 600}{row},2\n" for row in range(20_000))
    held_bytes = [pyarrow.total_allocated_bytes()]
    with open_source(str(cdm)) as source:
        ledger = import_omop(
            source, tmp_path / "out", on_rows=lambda _: held_bytes.append(pyarrow.total_allocated_bytes())
        )
    assert ledger.left_out("measurement") == 20_004
    assert max(held_bytes) - held_bytes[0] < (cdm / "measurement.csv").stat().st_size / 2


def test_postgresql_gives_the_same_study_and_is_only_read(site, study, timescale, tmp_path):
    url = new_database(timescale)
    load_cdm(url, site, "cdm")
    assert rows(imported(url, tmp_path / "out")) == study
    load_cdm(url, site, "Other")
    with pytest.raises(MoodwatchError, match="name one of Other, cdm with --schema"):
        imported(url, tmp_path / "none")
    with pytest.raises(MoodwatchError, match="read-only"), open_source(url, "Other", "cdm") as source:
        source._db.execute("DELETE FROM cdm.person")


@pytest.mark.parametrize(
    "form", ["{user}:s3cret@{place}", "{user}:s3%cret@{place}", "{user}:s3/cret@{place}"]
)
def test_no_message_holds_the_password(timescale, tmp_path, form):
    server = psycopg.conninfo.conninfo_to_dict(timescale)
    address = form.format(user="nobody", place=f"{server['host']}:{server['port']}/none")
    for scheme in ("postgresql", "mysql"):
        with pytest.raises(MoodwatchError) as refusal:
            imported(f"{scheme}://{address}", tmp_path)
        assert "cret" not in str(refusal.value)


def test_publish_takes_the_study_into_a_system(site, study, tmp_path):
    store = open_embedded(tmp_path)
    run("publish", site.parent / "study", "--data", tmp_path)
    with store.begin() as db:
        kinds = {known.event.type for known in read_records(db, ANN, MAX_TIME_US)}
    assert kinds == {"profile", "admission", "assessment", "episode", "medication", "note"}


def test_mimics_stays_and_codes_are_those_of_its_own_tables(real_data, tmp_path):
    found = imported(real_data / "clinical/mimic_iv_demo_omop", tmp_path)
    native = pd.read_csv(real_data / "clinical/mimic_iv_demo/hosp/diagnoses_icd.csv.gz", dtype=str)
    codes = found["diagnoses"]
    assert (len(found["patients"]), len(found["admissions"])) == (100, native["hadm_id"].nunique())
    assert len(codes) > 3500
    assert {*codes["code"].str.replace(".", "") + codes["system"]} <= {
        *native["icd_code"] + "icd" + native["icd_version"]
    }
    assert len(moodwatch.read_study(tmp_path).patient_ids) == 100


@pytest.mark.parametrize("name", ["mimic_iv_demo_omop", "synthea27nj_omop"])
def test_both_real_sets_read_alike_from_files_and_from_postgresql(real_data, timescale, tmp_path, name):
    url = new_database(timescale)
    load_cdm(url, real_data / "clinical" / name, "cdm")
    found = imported(real_data / "clinical" / name, tmp_path / "files"), imported(url, tmp_path / "server")
    # Which values make a long list depends on the size of the blocks.
    totals = [own.pop("unmapped").astype({"rows": int}).groupby("reason")["rows"].sum() for own in found]
    assert totals[0].equals(totals[1])
    assert rows(found[0]) == rows(found[1])
    assert len(found[0]["medications"]) > 800
