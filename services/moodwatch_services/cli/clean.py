"""`moodwatch clean` and `moodwatch redact`"""

import os
from collections.abc import Iterator
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import Annotated

import typer

from moodwatch import io, pipeline
from moodwatch.errors import InputError, MoodwatchError, require_extra
from moodwatch.times import zone_named
from moodwatch_services.cli import terminal
from moodwatch_services.cli.terminal import err, out, print_error, progress_bars

# What the reader had to say, or why the recording failed.
Outcome = tuple[str, ...] | Exception


def redact(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A CSV file with a column named text.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV file to write.")],
) -> None:
    """De-identify the text column of a CSV of notes. Best-effort: it will miss some identifiers."""
    with terminal.progress_bars() as bars:
        redacted = io.redact_table(file, out, partial(bars.advance, bars.add_task("Redacting", total=None)))
    terminal.out.print(
        f"Wrote {out}, with identifiers replaced in {redacted.changed:,} of {redacted.notes:,} notes."
    )
    if redacted.other_columns:
        terminal.out.print(f"Copied as they were: {', '.join(redacted.other_columns)}.")
    terminal.out.print("This is best-effort. Have someone read the notes before they leave your site.")


def clean(
    paths: Annotated[
        list[Path],
        typer.Argument(
            help="E4 folders or zips, EmbracePlus files or folders, actigraphy CSVs, or folders of these.",
            metavar="PATH...",
            readable=False,  # so that one unreadable path does not stop the others
        ),
    ],
    out_dir: Annotated[Path, typer.Option("--out", help="Gets a folder for each recording.", metavar="DIR")],
    timezone: Annotated[
        str | None,
        typer.Option(
            help="The zone of days.csv and of times without an offset, such as Europe/Oslo. Default: UTC."
        ),
    ] = None,
    hrv: Annotated[
        bool, typer.Option("--hrv", help="Also write hrv.csv, with all of NeuroKit2's HRV indices.")
    ] = False,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Recordings to clean at once. Default: one for each core.")
    ] = None,
) -> None:
    """Clean recordings into five-minute epochs, days, heart rate, beats, masked spans and a picture."""
    from loky import cpu_count

    from moodwatch.cores import parallel_map

    zone_named(timezone or "UTC")
    if hrv:
        require_extra("hrv")
    if out_dir.is_file():
        raise InputError(out_dir, "is a file; name a folder for --out")
    folders = _name_folders(paths, out_dir)

    cleaned = 0
    with progress_bars() as progress, parallel_map(min(jobs or cpu_count(), len(folders))) as each:
        # A single recording has no steps to count, so its bar only pulses.
        bar = progress.add_task("Cleaning", total=len(folders) if len(folders) > 1 else None)
        for outcome in each(partial(_clean_one, timezone=timezone, hrv=hrv), folders, folders.values()):
            progress.advance(bar)
            if isinstance(outcome, Exception):
                print_error(outcome)
                continue
            cleaned += 1
            for notice in outcome:
                err.print(f"Note: {notice}")
    total = len(folders)
    if cleaned:
        out.print(f"Cleaned {cleaned} of {total} recording{'s' * (total > 1)} into {out_dir}")
    if cleaned < total:
        raise typer.Exit(1)


def _name_folders(paths: list[Path], out_dir: Path) -> dict[Path, Path]:
    """The folder of each recording. Of two with one name, the later adds its parent's name."""
    found = {_absolute(own): (own, name) for path in paths for own, name in _recordings_in(path)}
    names = {where: name for where, (_, name) in found.items()}
    # Some file systems ignore case.
    owners = {name.casefold(): where for where, name in reversed(names.items())}
    folders = {}
    for where, (path, _) in found.items():
        longer = f"{names[where]}-{where.parent.name}"
        choices = chain([names[where], longer], (f"{longer}-{number}" for number in count(2)))
        name = next(name for name in choices if owners.setdefault(name.casefold(), where) == where)
        if name != names[where]:
            err.print(f"Note: {path}: another recording has this name, so it goes to {out_dir / name}")
        folders[path] = out_dir / name
    return folders


def _recordings_in(path: Path) -> Iterator[tuple[Path, str]]:
    """Each with its name. Those in a folder of recordings keep their places under the folder's name."""
    try:
        found = io.recordings_at(path)
    except OSError:
        found = [path]  # reading it will say what is wrong
    for own in found:
        name = Path(_absolute(path).name, own.relative_to(path))
        yield own, str(name if os.path.isdir(own) else name.with_name(name.stem))  # noqa: PTH112 (never raises)


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps its name)


def _clean_one(path: Path, folder: Path, timezone: str | None, hrv: bool) -> Outcome:
    try:
        recording = io.read_recording(path, timezone)
        # Only now, so that a wrong path does not wait for the cleaner.

        pipeline.write_cleaned(recording, folder, hrv=hrv)
    except (MoodwatchError, OSError) as error:
        return error
    return recording.notices
