"""`moodwatch import`"""

from pathlib import Path
from typing import Annotated

import typer

from moodwatch import pipeline
from moodwatch.errors import MoodwatchError
from moodwatch.times import zone_named
from moodwatch_services.cli import terminal
from moodwatch_services.cli.options import Timezone

app = typer.Typer(help="Turn health records and recordings into a study.", no_args_is_help=True)


def recordings(
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="Holds a folder for each patient, named by their id.")
    ],
    out: Annotated[Path, typer.Option(metavar="STUDY", help="The study to add to, or a new folder.")],
    timezone: Timezone = None,
) -> None:
    """Clean wristband files into a study's epochs. If it is stopped, the same command goes on."""
    notices: list[str] = []
    jobs = pipeline.plan_import(folder, out, timezone, notices)
    if folder.resolve() == (out / "recordings").resolve():
        notices.append(f"{folder}: move it out of the study afterwards, or every command cleans it again")
    for notice in notices:
        terminal.err.print(notice)

    waiting, failed = [job for job in jobs if not job.epochs_file.exists()], 0
    for cleaned in terminal.track(pipeline.run_import(waiting), "Cleaning", len(waiting)):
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


@app.command()
def omop(
    source: Annotated[
        str, typer.Argument(metavar="SOURCE", help="A folder of CSV files, or a postgresql:// URL.")
    ],
    out: Annotated[Path, typer.Option(metavar="STUDY", help="A new or empty folder.")],
    timezone: Annotated[str | None, typer.Option(help="The zone of the CDM's clock times.")] = None,
    schema: Annotated[str | None, typer.Option(help="In PostgreSQL, if several schemas hold a CDM.")] = None,
    vocabulary_schema: Annotated[
        str | None, typer.Option(help="In PostgreSQL, if the concept table is kept apart.")
    ] = None,
    all_visits: Annotated[
        bool, typer.Option("--all-visits", help="Make every visit an admission, and not only hospital stays.")
    ] = False,
) -> None:
    """Read an OMOP CDM 5.3 or 5.4, and say what could not be mapped."""
    from moodwatch.io.omop import UNMAPPED_FILE, import_omop, open_source

    zone = zone_named(timezone) if timezone else None
    with open_source(source, schema, vocabulary_schema) as cdm, terminal.progress_bars() as bars:
        task = bars.add_task("Reading", total=None)
        ledger = import_omop(
            cdm,
            out,
            zone,
            all_visits=all_visits,
            on_rows=lambda table: bars.update(task, description=f"Reading {table}"),
        )

    terminal.print_table(
        ["Table", "Rows", "Imported", "Left out"],
        (
            (
                table,
                *(f"{count:,}" for count in (rows, rows - ledger.left_out(table), ledger.left_out(table))),
            )
            for table, rows in ledger.read.items()
        ),
    )
    lines = [
        f"{table}: {rows.total():,} {outcome}: {reason}"
        for (table, outcome, reason), rows in sorted(ledger.remarks.items())
    ]
    for label, tables in {
        "Not in the source": ledger.absent_tables,
        "Not read": ledger.unread_tables,
    }.items():
        lines += [f"{label}: {', '.join(tables)}."] * bool(tables)
    if not ledger.has_extraction_day:
        lines.append(
            "No cdm_source table gives a source_release_date, so the end of an ongoing stay"
            " may pass for a discharge unless its visit type is 32220."
        )
    if zone is None:
        lines.append("No --timezone was given, so the study has clock times without a zone.")
    if ledger.written["notes.csv"]:
        lines.append(
            "Notes are de-identified as well as rules can. Treat the study as health data all the same."
        )
    written = ", ".join(f"{rows:,} {name.removesuffix('.csv')}" for name, rows in ledger.written.items())
    terminal.out.print(
        "\n".join(["", *lines, "", f"Wrote {out}: {written}. Details are in {out / UNMAPPED_FILE}."])
    )


app.command()(recordings)
