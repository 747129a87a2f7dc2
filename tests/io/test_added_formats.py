"""Another package adds file formats in one file."""

import json

import pandas as pd
import pytest

from moodwatch.io import Format
from tests.plugins import install, run_python

TOY = """
import numpy as np

from moodwatch.io import Format, Recording
from moodwatch.recording import Signal


def read(path, zone):
    _, start_s, *counts = (path / "counts.toy" if path.is_dir() else path).read_text().split()
    signal = Signal("counts", int(start_s) * 1_000_000, 1 / 60, np.array(counts, np.float32))
    return Recording(path, lambda: iter([signal]), ("read by the toy",))


TOY = Format(
    "a toy file", "actigraph", (".toy", ".csv"), read,
    recognizes=lambda path: path.read_text().startswith("TOY"),
    recognizes_folder=lambda path: (path / "counts.toy").exists(),
)
"""
DAY = "TOY 1704067200" + " 300" * 1440


@pytest.fixture
def toy(tmp_path):
    return install(tmp_path / "site", "toy", TOY, {"moodwatch.formats": {"toy": "toy:TOY"}})


def test_python_reads_and_cleans_it(toy, tmp_path):
    (tmp_path / "day.toy").write_text(DAY)
    code = """
import json, moodwatch
[signal] = (recording := moodwatch.read_recording("day.toy")).signals()
days = moodwatch.clean(recording).days
print(json.dumps([signal.device_model, recording.notices, days["activity_mean"].tolist()]))
"""
    result = run_python(toy, "-c", code, cwd=tmp_path)
    assert json.loads(result.stdout or "0") == ["actigraph", ["read by the toy"], [300]], result.stderr


def test_the_commands_workers_find_it_among_other_recordings(toy, tmp_path):
    (exports := tmp_path / "exports/whole").mkdir(parents=True)
    for name in ("whole/counts.toy", "own.toy", "vendor.csv"):
        (exports.parent / name).write_text(DAY)
    (exports.parent / "plain.csv").write_text("timestamp,activity\n2024-01-01 10:00,7\n")
    (exports.parent / "picture.toy").write_bytes(b"\xff\xd8")
    command = "from moodwatch_services.cli.main import main; main()"
    arguments = "clean", "exports", "exports/picture.toy", "--out", "out", "--jobs", "2"
    result = run_python(toy, "-c", command, *arguments, cwd=tmp_path)
    assert "is not a recording; expected a toy file, an E4" in " ".join(result.stderr.split())
    epochs = {own.name: len(pd.read_csv(own / "epochs.csv")) for own in (tmp_path / "out/exports").iterdir()}
    assert epochs == {"whole": 288, "own": 288, "vendor": 288, "plain": 1}


@pytest.mark.parametrize(
    ("device", "suffixes", "message"),
    [("watch", (".toy",), "device must be one of"), ("other", ".toy", "suffixes must be like")],
)
def test_a_wrong_declaration_is_refused(device, suffixes, message):
    with pytest.raises(ValueError, match=message):
        Format("a toy file", device, suffixes, print)
