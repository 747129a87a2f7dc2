"""The commands that train the three models, and those that predict with them.

Training runs for one epoch, so these show how a command grows and not how long a real run takes. BD-Net's
usual study is ten times its small one; ten times that again would take an hour.
"""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from moodwatch.simulation import Recipe, write_study
from support.installation import write_cohort
from support.sweep.timing import Size, Timing, time_command

WEEKS, SEED = 26, 49
BDNET_PATIENTS: dict[Size, int] = {"small": 14, "usual": 140}
RECURRENCE_PATIENTS: dict[Size, int] = {"small": 100, "usual": 700, "tenfold": 7000}
COMORBIDITY_PATIENTS: dict[Size, int] = {"small": 100, "usual": 300, "tenfold": 3000}


def run(scratch: Path) -> Iterator[Timing]:
    for sweep, sizes in (
        (_bdnet, BDNET_PATIENTS),
        (_recurrence, RECURRENCE_PATIENTS),
        (_comorbidity, COMORBIDITY_PATIENTS),
    ):
        for size, patients in sizes.items():
            (folder := scratch / size).mkdir()
            yield from sweep(folder, size, patients)
            shutil.rmtree(folder)
    once = "--splits", 1, "--epochs", 1
    yield _time(scratch, "small", "recurrence reproduce", "1 split, 1 epoch", *once)


def _time(folder: Path, size: Size, command: str, input: str, *arguments: object) -> Timing:
    """The command writes to the folder of its own name."""
    return time_command(command, size, input, *command.split(), *arguments, "--out", folder / command)


def _bdnet(folder: Path, size: Size, patients: int) -> Iterator[Timing]:
    time, study = partial(_time, folder, size), folder / "study"
    write_study(Recipe(patients, WEEKS, seed=SEED), study)
    input, once = f"{patients} patients, {WEEKS} weeks, 1 epoch", (study, "--epochs", 1)
    yield time("train", input, *once)
    yield time("bdbert", input, *once)
    # These build the same weeks as `train` does, which is most of the time where there is a wristband.
    shutil.rmtree(study / "epochs")
    input += ", no wristband"
    yield time("tune", f"{input}, 2 trials", *once, "--trials", 2)
    yield time("distill", input, *once, "--teacher", folder / "train")
    alone = "--members", 1, "--no-sites", "--no-ablations"
    yield time("evaluate", f"{input}, 1 member, baselines only", *once, *alone)


def _recurrence(folder: Path, size: Size, patients: int) -> Iterator[Timing]:
    time, study = partial(_time, folder, size), write_cohort(folder / "study", patients)
    input = f"{patients:,} patients"
    yield time("recurrence train", f"{input}, 1 epoch", study, "--epochs", 1)
    yield time("recurrence predict", input, study, "--model", folder / "recurrence train")


def _comorbidity(folder: Path, size: Size, patients: int) -> Iterator[Timing]:
    time, study = partial(_time, folder, size), folder / "study"
    write_study(Recipe(patients, weeks=1, seed=SEED, clinic_only=True), study)
    input = f"{len((study / 'admissions.csv').read_text().splitlines()) - 1:,} admissions"
    yield time("comorbidity network", input, study)
    briefly = "--preset", "compact", "--epochs", 1, "--no-report"
    yield time("comorbidity train", f"{input}, compact, 1 epoch, no report", study, *briefly)
    yield time("comorbidity predict", f"{input}, compact", study, "--model", folder / "comorbidity train")
