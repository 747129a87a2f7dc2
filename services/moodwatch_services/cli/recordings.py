"""`moodwatch import recordings`"""

from pathlib import Path
from typing import Annotated

import typer

from moodwatch.errors import MoodwatchError
from moodwatch_services.cli import terminal
from moodwatch_services.cli.options import Timezone


def recordings(
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="Holds a folder for each patient, named by their id.")
    ],
    out: Annotated[Path, typer.Option(metavar="STUDY", help="The study to add to, or a new folder.")],
    timezone: Timezone = None,
) -> None:
    """Clean wristband files into a study's epochs. If it is stopped, the same command goes on."""
    from moodwatch.pipeline import plan_import, run_import

    notices: list[str] = []
    jobs = plan_import(folder, out, timezone, notices)
    if folder.resolve() == (out / "recordings").resolve():
        notices.append(f"{folder}: move it out of the study afterwards, or every command cleans it again")
    for notice in notices:
        terminal.err.print(notice)

    waiting, failed = [job for job in jobs if not job.epochs_file.exists()], 0
    for cleaned in terminal.track(run_import(waiting), "Cleaning", len(waiting)):
        for notice in cleaned.notices:
            terminal.err.print(notice)
        if cleaned.error:
            terminal.print_error(cleaned.error)
            failed += 1

    terminal.out.print(f"Patients cleaned into {out / 'epochs'}: {len(waiting) - failed:,}.")
    if kept := len(jobs) - len(waiting):
        terminal.out.print(f"Left as they were: {kept:,}. To clean one again, delete their file there.")
    if failed:
        raise MoodwatchError(f"patients left out: {failed:,}; mend or remove those files, and run this again")
