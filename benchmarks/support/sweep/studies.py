"""`simulate`, `import recordings`, `replay` and `validate`."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from moodwatch_services.demo import BUNDLE
from support.sweep.timing import SIZES, Timing, time_command

SEED = 9100  # no bundle was trained on these people
# Patients and weeks, or patients and days, at each size.
FROM_EPOCHS = (2, 8), (8, 26), (80, 26)
WITH_BUNDLE = (2, 8), (3, 26), (30, 26)
FROM_WAVEFORMS = (1, 1), (2, 1), (10, 2)


def run(scratch: Path) -> Iterator[Timing]:
    study, out = scratch / "study", scratch / "out"

    def simulate(patients: int, weeks: int) -> tuple[object, ...]:
        return "simulate", "--out", study, "--seed", SEED, "--patients", patients, "--weeks", weeks

    for size, (patients, weeks) in zip(SIZES, FROM_EPOCHS, strict=True):
        cohort = f"{patients} patients, {weeks} weeks"
        yield time_command("simulate", size, cohort, *simulate(patients, weeks))
        yield time_command("replay", size, cohort, "replay", study, "--out", out)

    for size, (patients, weeks) in zip(SIZES, WITH_BUNDLE, strict=True):
        cohort = f"{patients} patients, {weeks} weeks"
        time_command("simulate", size, cohort, *simulate(patients, weeks))
        yield time_command("replay --model", size, cohort, "replay", study, "--out", out, "--model", BUNDLE)

    for size, (patients, days) in zip(SIZES, FROM_WAVEFORMS, strict=True):
        cohort = f"{patients * days} E4 patient-day{'s' * (patients > 1)}"
        yield time_command("simulate --raw", size, cohort, *simulate(patients, 1), "--raw-days", days)
        yield time_command("replay, from recordings", size, cohort, "replay", study, "--out", out)
        shutil.rmtree(out)
        yield time_command(
            "import recordings", size, cohort, "import", "recordings", study / "recordings", "--out", out
        )

    # Each is written for one data set, so it has no other size.
    if data := os.environ.get("MOODWATCH_TEST_DATA"):
        for name, folder, people in ("digibp", "studies", 47), ("depresjon", "actigraphy", 55):
            arguments = "validate", name, Path(data, folder, name)
            yield time_command(f"validate {name}", "usual", f"{people} people", *arguments)
