import pytest

from moodwatch.files import written_whole


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_text() for path in folder.rglob("*")}


def test_a_job_that_fails_leaves_what_was_there(tmp_path):
    (tmp_path / "scores.csv").write_text("old")

    def fail():
        with written_whole(tmp_path / "scores.csv") as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail()
    assert contents(tmp_path) == {"scores.csv": "old"}


def test_a_folder_is_new_or_keeps_the_users_own_files(tmp_path):
    for text in ("first", "second"):
        with written_whole(tmp_path / "out") as draft:
            draft.mkdir()
            (draft / "scores.csv").write_text(text)
            (draft / text).write_text("")
    assert contents(tmp_path / "out") == {"scores.csv": "second", "first": "", "second": ""}
