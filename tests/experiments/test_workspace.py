from contextlib import suppress

import pandas as pd
import pytest

from moodwatch.errors import InputError
from moodwatch.experiments.bdnet.dataset import BdNetJob
from moodwatch.experiments.jobs import study_stamp, workspace
from moodwatch.io import read_study
from moodwatch.models.bdnet import PRESETS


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


def test_work_on_part_of_a_study_is_not_taken_for_that_on_another_part(tmp_path):
    def stop_training(study):
        job = BdNetJob(study, tmp_path / "out", PRESETS["compact"], 0)
        with suppress(KeyboardInterrupt), job.workspace() as folder:
            found = (folder / "half").exists()
            (folder / "half").touch()
            raise KeyboardInterrupt
        return found

    ema = pd.DataFrame({"patient_id": ["a", "b"], "time": "2024-01-01", "mood": 50, "tags": [[], []]})
    (tmp_path / "study").mkdir()
    ema.to_csv(tmp_path / "study/ema.csv")
    files = read_study(tmp_path / "study")
    assert [stop_training(files.only(name)) for name in "aab"] == [False, True, False]
    frames = [read_study({"ema": ema.assign(mood=mood)}) for mood in (50, 50, 60)]
    assert [stop_training(study.only("a")) for study in frames] == [False, True, False]
    assert [stop_training(study) for study in frames] == [False, True, False]
