"""moodwatch as a stranger installs it: with no extra, into an empty environment, far from the checkout.

`make check-wheel` runs these. MOODWATCH_TEST_PYTHON names another Python to install into.
"""

import os
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

pytestmark = pytest.mark.install
ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")


def run(*command, cwd, check=True, **env):
    outside = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=outside | env, capture_output=True, text=True)
    assert not check or done.returncode == 0, done.stderr
    return done


def install(source, folder):
    python = os.environ.get("MOODWATCH_TEST_PYTHON", sys.executable)
    run(UV, "venv", "--python", python, "env", cwd=folder)
    run(UV, "pip", "install", "--python", "env", "--constraint", ROOT / "constraints.txt", source, cwd=folder)
    return lambda *arguments, **options: run(folder / "env/bin/moodwatch", *arguments, cwd=folder, **options)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("stranger")


@pytest.fixture(scope="module")
def wheel(home):
    run(UV, "build", ROOT, "--out-dir", "dist", cwd=home)  # by way of the source archive
    return next(home.glob("dist/*.whl"))


@pytest.fixture(scope="module")
def moodwatch(wheel, home):
    return install(wheel, home)


@pytest.fixture(scope="module")
def study(moodwatch, home):
    moodwatch("simulate", "--out", "study", "--patients", 2, "--weeks", 4, "--seed", 1)
    return home / "study"


def test_the_wheel_holds_the_three_packages_whole_and_nothing_else(wheel):
    tracked = run("git", "ls-files", "-co", "--exclude-standard", "shared", "streams", "services", cwd=ROOT)
    packed = {name for name in ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert packed == {path.partition("/")[2] for path in tracked.stdout.splitlines()}


def test_a_simulated_study_replays(moodwatch, study, home):
    moodwatch("replay", study, "--out", "results")
    assert ",scored," in (home / "results/scores.csv").read_text()
    assert "simulated" in (home / "results/report.html").read_text()


def test_a_recording_is_cleaned(moodwatch, home):
    moodwatch("simulate", "--out", "raw", "--patients", 1, "--weeks", 1, "--raw-days", 1)
    recording = next(home.glob("raw/recordings/*/*"))
    moodwatch("clean", recording, "--out", "cleaned")
    assert len(next(home.glob("cleaned/*/beats.csv")).read_text().splitlines()) > 1000


def test_the_demo_reaches_an_alert_and_says_how_to_get_bd_net(moodwatch):
    assert "--no-serve" in moodwatch("demo", "--help", NO_COLOR="1", TERM="dumb").stdout
    told = moodwatch("demo", "--no-serve").stdout
    assert all(words in told for words in ("models extra", "ONSET ALERT", "lead time of"))


DEPLOYED = {"MOODWATCH_KAFKA_BROKERS": "127.0.0.1:1", "MOODWATCH_DATABASE_URL": "postgresql://127.0.0.1:1/x"}


@pytest.mark.parametrize(
    ("extra", "command", "env"),
    [
        ("models", "train study --out bundle", {}),
        ("models", "recurrence reproduce --out paper", {}),
        ("comorbidity", "comorbidity network study --out network", {}),
        ("hrv", "clean study --out hrv --hrv", {}),
        ("deployed", "init", DEPLOYED),
        ("deployed", "serve", DEPLOYED),
    ],
)
def test_a_missing_extra_names_itself(moodwatch, study, extra, command, env):
    done = moodwatch(*command.split(), check=False, **env)
    assert done.returncode == 1
    assert f"the {extra} extra" in done.stderr
    assert "Traceback" not in done.stderr


def test_it_installs_from_a_git_url(tmp_path):
    moodwatch = install(f"git+{ROOT.as_uri()}", tmp_path)
    moodwatch("init")
    moodwatch("patient", "enroll", "p1", "--timezone", "Europe/Oslo")
    assert "moodwatch" in moodwatch("--version").stdout
