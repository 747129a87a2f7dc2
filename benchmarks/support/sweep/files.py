"""`clean`, `redact`, `import omop` and their Python interfaces, on made-up files of each format."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import moodwatch
from support.sweep import exports
from support.sweep.timing import SIZES, Timing, time_call, time_command


def run(scratch: Path) -> Iterator[Timing]:
    yield from _clean(scratch)
    yield from _redact(scratch)
    yield from _import_omop(scratch)
    yield from _read_study(scratch)


def _clean(scratch: Path) -> Iterator[Timing]:
    out = ("--out", scratch / "cleaned")
    lengths = {"5 minutes": 5, "8 hours": 480, "80 hours": 4800}
    first = exports.write_e4(scratch / "first", 5)
    cold = exports.with_empty_caches(scratch)
    yield time_command(
        "clean, first run after an install", "small", "5 minutes", "clean", first, *out, env=cold
    )
    time_command("warming up", "small", "", "clean", first, *out)
    for size, (length, minutes) in zip(SIZES, lengths.items(), strict=True):
        folder = exports.write_e4(scratch / f"e4-{size}", minutes)
        yield time_command("clean, E4 folder", size, length, "clean", folder, *out)
        yield time_command("clean, E4 zip", size, length, "clean", exports.zipped(folder), *out)
        yield time_call(
            "moodwatch.read_recording, E4",
            size,
            length,
            lambda path=folder: sum(1 for _ in moodwatch.read_recording(path).signals()),
            repeats=3,
        )
        yield time_call(
            "moodwatch.clean, E4",
            size,
            length,
            lambda path=folder: moodwatch.clean(moodwatch.read_recording(path)),
            repeats=1 if size == "tenfold" else 3,
        )
        shutil.rmtree(folder)
        band = exports.write_embraceplus(scratch / f"embraceplus-{size}", minutes)
        yield time_command("clean, EmbracePlus", size, length, "clean", band, *out)
    for size, days in zip(SIZES, (1, 30, 300), strict=True):
        watch = exports.write_actigraphy(scratch / f"watch-{size}.csv", days)
        yield time_command("clean, actigraphy", size, f"{days} day{'s' * (days > 1)}", "clean", watch, *out)
    for size, minutes in zip(SIZES, (5, 30, 300), strict=True):
        folder = exports.write_e4(scratch / f"hrv-{size}", minutes)
        yield time_command("clean --hrv", size, f"{minutes} minutes", "clean", folder, "--hrv", *out)


def _redact(scratch: Path) -> Iterator[Timing]:
    out = ("--out", scratch / "redacted.csv")
    first, cold = exports.write_notes(scratch / "notes.csv", 3), exports.with_empty_caches(scratch)
    yield time_command(
        "redact, first run after an install", "small", "3 notes", "redact", first, *out, env=cold
    )
    time_command("warming up", "small", "", "redact", first, *out)
    for size, count in zip(SIZES, (3, 300, 3000), strict=True):
        notes = exports.write_notes(scratch / "notes.csv", count)
        yield time_command("redact", size, f"{count:,} notes of 100 words", "redact", notes, *out)


def _import_omop(scratch: Path) -> Iterator[Timing]:
    for size, people in zip(SIZES, (10, 500, 5000), strict=True):
        cdm, rows = exports.write_cdm(scratch / f"cdm-{size}", people)
        arguments = ("import", "omop", cdm, "--out", scratch / f"imported-{size}")
        yield time_command("import omop, CSV", size, f"{people:,} people, {rows:,} rows", *arguments)


def _read_study(scratch: Path) -> Iterator[Timing]:
    for size, patients in zip(SIZES, (3, 200, 2000), strict=True):
        study = exports.write_self_reports(scratch / f"reports-{size}", patients)
        input = f"{patients:,} patients, 26 weeks"
        yield time_call(
            "moodwatch.read_study, self-reports",
            size,
            input,
            lambda path=study: moodwatch.read_study(path),
            1,
        )
    for size, stays in zip(SIZES, (100, 30_000, 300_000), strict=True):
        study = exports.write_admissions(scratch / f"stays-{size}", stays)
        input = f"{stays:,} admissions, 3 codes each"
        yield time_call(
            "moodwatch.read_study, admissions", size, input, lambda path=study: moodwatch.read_study(path), 1
        )
