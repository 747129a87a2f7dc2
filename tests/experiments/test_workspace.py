import pytest

from moodwatch.errors import InputError
from moodwatch.experiments.jobs import study_stamp, workspace


def stop_midway(study, out, *settings):
    """Returns whether the last run's work was still there."""
    with pytest.raises(KeyboardInterrupt), workspace(out, study_stamp(study, out), *settings) as folder:  # noqa: PT012
        found = (folder / "half").exists()
        (folder / "half").touch()
        raise KeyboardInterrupt
    return found


@pytest.mark.parametrize("out", ["elsewhere", "study/bundle"])
def test_work_is_kept_only_for_the_same_data_and_settings(tmp_path, out):
    study, out = tmp_path / "study", tmp_path / out
    study.mkdir()
    (study / "ema.csv").write_text("one")
    assert [stop_midway(study, out, seed) for seed in (0, 0, 1, 1)] == [False, True, False, True]
    (study / "ema.csv").write_text("other")
    assert not stop_midway(study, out, 1)
    with workspace(out, study_stamp(study, out), 1):
        pass
    assert not any(out.iterdir())


def test_somebody_elses_folder_is_left_alone(tmp_path):
    (tmp_path / "unfinished").mkdir()
    (tmp_path / "unfinished" / "thesis").touch()
    with pytest.raises(InputError, match="not made by moodwatch"), workspace(tmp_path):
        pass
    assert (tmp_path / "unfinished" / "thesis").exists()
