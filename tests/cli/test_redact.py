import csv

import pytest
import typer
from typer.testing import CliRunner

from moodwatch.errors import InputError
from moodwatch_services.cli.clean import redact

app = typer.Typer()
app.command()(redact)


@pytest.fixture
def run(tmp_path):
    def run(content, out="out.csv"):
        (tmp_path / "notes.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        arguments = [str(tmp_path / "notes.csv"), "--out", str(tmp_path / out)]
        printed = CliRunner().invoke(app, arguments, catch_exceptions=False).output
        return (tmp_path / out).read_bytes().decode(), printed

    return run


def test_only_the_text_column_changes(run):
    written, printed = run('id,text,dose\n007,"Saw Ann Lee,\nwho is ""well""",-1.50\n007,,NA\n\n1e3,NA\n')
    assert written == 'id,text,dose\r\n007,"Saw [NAME],\nwho is ""well""",-1.50\r\n007,,NA\r\n\r\n1e3,NA\r\n'
    assert "1 of 2 notes" in printed
    assert "Copied as they were: id, dose." in printed


def test_a_spreadsheet_export_keeps_its_form(run):
    written, _ = run("\ufeffNotes of Ann Lee;;\r\nID;Text ;\r\n1;Zoë Müller, tired;\r\n")
    assert written == "\ufeffNotes of [NAME];;\r\nID;Text ;\r\n1;[NAME], tired;\r\n"


def test_a_note_is_never_taken_for_the_header(run):
    written, _ = run("id;text\n1;Tried phone, text, email\n2;Ann Lee, tired\n")
    assert written.endswith("2;[NAME], tired\r\n")


def test_a_formula_stays_text_and_a_second_run_changes_nothing(run):
    written, _ = run("text\n=1+1 for Ann Lee\n")
    assert written == "text\r\n'=1+1 for [NAME]\r\n"
    assert run(written)[0] == written


def test_a_note_may_be_longer_than_the_csv_module_allows(run):
    written, _ = run("text\n" + "x" * 140_000 + " Ann Lee\n")
    assert next(csv.reader(written.splitlines()[1:]))[0].endswith("x [NAME]")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("id,note\n1,Ann\n", "has no column named text"),
        ("text,Text\nAnn,Lee\n", "two columns named text"),
        ("id,text\n1,well\n2,Saw Ann, Bob\n", "row 3: has more cells than the header"),
        ('id,text\n"1,well\n2,Saw Ann\n', "row 2: a quoted cell does not end"),
        ("id,text\n1,Saw\nAnn Lee\n", "row 3: ends before its text column"),
        ("text\nZoë\n".encode("cp1252"), "is not UTF-8"),
    ],
)
def test_a_file_that_could_leak_is_refused_and_nothing_is_written(run, tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        run(content)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.csv"]


def test_the_original_is_never_overwritten(run):
    with pytest.raises(InputError, match="is the file being read"):
        run("text\nAnn Lee\n", out="notes.csv")


def test_a_file_that_is_shared_among_workers_keeps_its_order(run, monkeypatch):
    monkeypatch.setattr("moodwatch.io.redacting.cpu_count", lambda: 2)
    monkeypatch.setattr("moodwatch.io.redacting._BYTES_WORTH_A_WORKER", 100)
    rows = "".join(f"{number},Ann Lee took {number % 9} tablets\r\n" for number in range(100))
    written, printed = run(f"id,text\r\n{rows}")
    assert written == f"id,text\r\n{rows.replace('Ann Lee', '[NAME]')}"
    assert "100 of 100 notes" in printed
