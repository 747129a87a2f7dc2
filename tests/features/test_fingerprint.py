import shutil
from pathlib import Path

import moodwatch
from tests.plugins import install, run_python

PLUGIN = """
from moodwatch.features import Measure

WORN = Measure("worn", "Worn", "hours", "wristband", lambda day: day.worn_hours, 1.0, "activity")
"""


def fingerprint(env):
    done = run_python(env, "-c", "from moodwatch.features import CODE_FINGERPRINT as it; print(it)")
    assert done.returncode == 0, done.stderr
    return done.stdout


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_it_outlasts_a_restart_and_a_move_but_no_change_to_the_code_or_to_a_plugin(tmp_path):
    seen = [fingerprint({})]
    shutil.copytree(Path(moodwatch.__file__).parent, tmp_path / "moodwatch")
    assert fingerprint({"PYTHONPATH": str(tmp_path)}) == seen[0]

    env = install(tmp_path, "clinic", PLUGIN, {"moodwatch.measures": {"worn": "clinic:WORN"}})
    seen.append(fingerprint(env))
    for file, old, new in [
        ("clinic.py", "day.worn_hours", "day.worn_hours / 2"),
        ("clinic-1.0.dist-info/METADATA", "Version: 1.0", "Version: 1.1"),
        ("moodwatch/signals/wear.py", "LONGEST_STILL_US = ", "LONGEST_STILL_US = 2 * "),
    ]:
        edit(tmp_path / file, old, new)
        seen.append(fingerprint(env))
    assert len(set(seen)) == len(seen)
