import shutil

from tests.io.avro_files import session
from tests.io.omop.site import load_cdm, write_cdm
from tests.manual.examples import run_page
from tests.servers.timescale import new_database
from tests.signals.wrist import wrist, write_e4


def test_cleaning(tmp_path):
    shutil.make_archive(tmp_path / "session", "zip", write_e4(tmp_path / "session", wrist(60)))
    (tmp_path / "embrace_folder").mkdir()
    (tmp_path / "embrace_folder/one.avro").write_bytes(session())
    (tmp_path / "watch.csv").write_text("timestamp,activity\n2024-01-01 10:00,7\n")
    printed = run_page("docs/reference/cleaning.md", tmp_path, replacing={"--out": "--jobs 1 --out"})
    assert "Cleaned 3 of 3" in printed


def test_notes(tmp_path):
    run_page("docs/reference/notes.md", tmp_path)


def test_studies(tmp_path):
    (tmp_path / "my-study").mkdir()
    (tmp_path / "my-study/ema.csv").write_text("patient_id,time,mood\n007,2024-01-01 10:00,50\n")
    run_page("docs/reference/studies.md", tmp_path)


def test_omop(tmp_path, timescale):
    load_cdm(url := new_database(timescale), write_cdm(tmp_path / "exported-csvs"), "cdm")
    replacing = {"postgresql://reader@db.example.org/ehr": f"'{url}'"}
    assert run_page("docs/reference/omop.md", tmp_path, replacing=replacing).count("2 patients") == 2
