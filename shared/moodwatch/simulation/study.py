"""Writes a simulated cohort as a study folder. Each process holds one patient at a time."""

import atexit
import json
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from functools import lru_cache, partial
from itertools import groupby, product
from os import PathLike
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
from loky import cpu_count

from moodwatch.cores import parallel_map
from moodwatch.epochs import FEATURES
from moodwatch.errors import InputError, MoodwatchError, output_folder, require_whole_number
from moodwatch.io import UTC_TIME, Study, read_study
from moodwatch.recording import Signal
from moodwatch.simulation.cohort import SimulatedPatient, simulate_clinic_patient, simulate_patient
from moodwatch.simulation.tables import COLUMNS, csv_lines
from moodwatch.simulation.wristband import ACC_STEPS_PER_G
from moodwatch.times import SECOND_US, from_us

# What no clinic would have is kept apart from the study's own tables.
RECIPE_FILE = "simulation/recipe.json"

_PATIENT_FOLDERS = ("epochs", "recordings")
_SIMULATED_NAME = re.compile(r"(sim|null)\d+-\d+(\.parquet)?")
_RAW_DAY_BYTES = 20_000_000
# Starting a worker takes about as long as simulating this much.
_WEEKS_PER_PROCESS, _RAW_DAYS_PER_PROCESS, _CLINIC_PATIENTS_PER_PROCESS = 1000, 2, 200
_last_patient = lru_cache(maxsize=1)(simulate_patient)


@contextmanager
def study_folder(folder: Path, recipe: str, needed_bytes: int) -> Iterator[None]:
    """Replaces an earlier simulated study. One that is cut short is removed, or it would pass for whole."""
    folder.mkdir(parents=True, exist_ok=True)
    entries = list(folder.iterdir())
    if entries and not ((folder / RECIPE_FILE).is_file() and all(map(_is_simulated, entries))):
        raise InputError(
            folder, "holds files that are not from a simulated study; name a new or empty folder"
        )
    if needed_bytes > (free_bytes := shutil.disk_usage(folder).free):
        raise InputError(
            folder,
            f"the waveforms need about {needed_bytes / 1e9:,.1f} GB and {free_bytes / 1e9:,.1f} GB are free;"
            " write fewer with --raw-days",
        )
    _remove_simulated(folder)
    (folder / RECIPE_FILE).parent.mkdir()
    (folder / RECIPE_FILE).write_text(recipe, encoding="utf-8")
    try:
        yield
    except BaseException:
        _remove_simulated(folder)
        raise


def _remove_simulated(folder: Path) -> None:
    for entry in list(filter(_is_simulated, folder.iterdir())):
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()


def _is_simulated(entry: Path) -> bool:
    if entry.name in _PATIENT_FOLDERS and entry.is_dir():
        return all(_SIMULATED_NAME.fullmatch(own.name) for own in entry.iterdir())
    if entry.is_dir():
        return all(f"{entry.name}/{own.name}" in (RECIPE_FILE, *COLUMNS) for own in entry.iterdir())
    return entry.name in COLUMNS


def write_sessions(signals: Sequence[Signal], folder: Path) -> None:
    """Signals that start together are one session, named for its start."""
    folder.mkdir(parents=True, exist_ok=True)
    for start_s, session in groupby(signals, lambda signal: signal.start_us // SECOND_US):
        with ZipFile(folder / f"{start_s}.zip", "w", ZIP_DEFLATED, compresslevel=1) as archive:
            for signal in session:
                columns = signal.values.reshape(len(signal.values), -1).T
                if signal.channel == "acc":
                    columns = np.rint(columns * ACC_STEPS_PER_G).astype(np.int8)
                table = pa.table({str(axis): values for axis, values in enumerate(columns)})
                with archive.open(f"{signal.channel.upper()}.csv", "w") as file:
                    for header in (start_s, signal.rate_hz):
                        file.write((", ".join([f"{header:.6f}"] * len(columns)) + "\n").encode())
                    pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=False))


@dataclass(frozen=True)
class Recipe:
    """The last `raw_days` of each patient are written as waveforms, and the rest as epochs."""

    patients: int
    weeks: int
    seed: int
    null: bool = False
    raw_days: int = 0
    clinic_only: bool = False  # nothing from a phone or a wristband

    @property
    def waveform_days(self) -> int:
        """Of each patient."""
        return min(self.raw_days, 7 * self.weeks)


def simulate(
    out: str | PathLike[str] | None = None,
    *,
    patients: int = 100,
    weeks: int = 52,
    seed: int = 0,
    raw: bool = False,
    raw_days: int | None = None,
    null: bool = False,
    clinic_only: bool = False,
    on_progress: Callable[[str, float], None] | None = None,
) -> Study:
    """Write a study of simulated patients, and read it.

    Parameters
    ----------
    out
        A new or empty folder, or one that holds an earlier simulated study, which is replaced. By default, a
        temporary folder that is removed when Python exits.
    patients
        How many patients.
    weeks
        How long each is followed, from 1 to 520.
    seed
        Each seed gives other patients. A patient does not depend on how many others there are.
    raw
        Write E4 waveforms in place of epochs, which takes about 20 MB a patient-day.
    raw_days
        Write waveforms for only this many last days. It implies `raw`.
    null
        Make onsets that no input can foretell.
    clinic_only
        Leave out phones and wristbands, which is much faster.
    on_progress
        Is called with "Simulating" and each further share of the work that is done. The shares add up to 1.

    Returns
    -------
    Study
        As `read_study` gives it. Its `path` is the folder.

    Examples
    --------
    >>> simulate(patients=2, weeks=4, seed=1).patient_ids
    ['sim1-0000', 'sim1-0001']
    """
    require_whole_number("patients", patients, 1)
    require_whole_number("weeks", weeks, 1, 520)
    require_whole_number("seed", seed, 0)
    if raw_days is not None:
        require_whole_number("raw_days", raw_days, 1)
    if clinic_only and (raw or raw_days):
        raise MoodwatchError("clinic_only writes no waveforms; drop it, or raw and raw_days")
    if out is None:
        # A study reads its epochs only when asked, and so does each part that is taken from it.
        atexit.register(shutil.rmtree, scratch := tempfile.mkdtemp(prefix="moodwatch-"), ignore_errors=True)
        out = Path(scratch, "simulated")
    waveform_days = raw_days or (7 * weeks if raw else 0)
    recipe = Recipe(int(patients), int(weeks), int(seed), bool(null), int(waveform_days), bool(clinic_only))
    tell = partial(on_progress, "Simulating") if on_progress else lambda _: None
    write_study(recipe, output_folder(out), tell, cpu_count())
    return read_study(out)


def write_study(
    recipe: Recipe, folder: Path, on_progress: Callable[[float], None] = lambda _: None, cores: int = 1
) -> int:
    """Returns the number of onsets during the study. `on_progress` hears each share of the work done."""
    patients, raw_days = range(recipe.patients), recipe.waveform_days
    step, onsets = 1 / (recipe.patients * (1 + raw_days)), 0
    with (
        study_folder(
            folder, json.dumps(asdict(recipe), indent=2) + "\n", len(patients) * raw_days * _RAW_DAY_BYTES
        ),
        parallel_map(min(cores, _processes_worth_starting(recipe))) as each,
        ExitStack() as stack,
    ):
        files = {
            name: stack.enter_context((folder / name).open("w", encoding="utf-8", newline=""))
            for name in COLUMNS
        }
        for name, file in files.items():
            file.write(",".join(COLUMNS[name]) + "\n")
        for lines, own_onsets in each(partial(_write_patient, recipe, folder), patients):
            for name, text in lines.items():
                files[name].write(text)
            onsets += own_onsets
            on_progress(step)
        for _ in each(partial(_write_waveforms, recipe, folder), product(patients, range(raw_days))):
            on_progress(step)
    return onsets


def _processes_worth_starting(recipe: Recipe) -> int:
    if recipe.clinic_only:
        return recipe.patients // _CLINIC_PATIENTS_PER_PROCESS
    return int(
        recipe.patients * (recipe.weeks / _WEEKS_PER_PROCESS + recipe.waveform_days / _RAW_DAYS_PER_PROCESS)
    )


def _write_patient(recipe: Recipe, folder: Path, index: int) -> tuple[dict[str, str], int]:
    """Writes the epochs. Returns the lines for the tables that all patients share, and the onsets."""
    simulate = simulate_clinic_patient if recipe.clinic_only else simulate_patient
    patient = simulate(recipe.seed, index, recipe.weeks, null=recipe.null)
    if isinstance(patient, SimulatedPatient):
        path = folder / "epochs" / f"{patient.profile.patient_id}.parquet"
        _write_epochs(patient, int(patient.calendar.midnight_us[-1 - recipe.waveform_days]), path)
    enrolled = from_us(patient.calendar.start_us)
    return csv_lines(patient), sum(episode.start >= enrolled for episode in patient.episodes)


def _write_epochs(patient: SimulatedPatient, until_us: int, path: Path) -> None:
    epochs = patient.epochs
    if count := int(np.searchsorted(epochs.start_us, until_us)):
        path.parent.mkdir(exist_ok=True)
        start = pa.array(epochs.start_us[:count], UTC_TIME)
        table = pa.table({"start": start, **{name: epochs[name][:count] for name in FEATURES}})
        pq.write_table(table, path, use_dictionary=False, write_statistics=False)


def _write_waveforms(recipe: Recipe, folder: Path, patient_and_day: tuple[int, int]) -> None:
    index, day = patient_and_day
    patient = _last_patient(recipe.seed, index, recipe.weeks, null=recipe.null)
    start_us, end_us = patient.calendar.midnight_us[-1 - recipe.waveform_days :][day : day + 2].tolist()
    write_sessions(patient.signals(start_us, end_us), folder / "recordings" / patient.profile.patient_id)
