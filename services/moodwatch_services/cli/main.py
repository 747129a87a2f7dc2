"""The `moodwatch` command."""

import atexit
import gc
import logging
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from moodwatch.errors import MoodwatchError
from moodwatch_services.cli import (
    account,
    comorbidity,
    gateway,
    importing as omop,
    limit,
    model,
    patient,
    recurrence,
    rejected,
    route,
    studies as validate,
    team,
)
from moodwatch_services.cli.clean import clean, redact
from moodwatch_services.cli.demo import demo
from moodwatch_services.cli.publish import export, publish
from moodwatch_services.cli.serve import clock, doctor, init, serve
from moodwatch_services.cli.studies import replay, simulate
from moodwatch_services.cli.terminal import out, print_error
from moodwatch_services.cli.train import bdbert, distill, evaluate, train, tune

app = typer.Typer(
    help="Early warning of bipolar mood episodes. Research software; not validated on patients.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, which hold health data
)
# In the order in which `--help` lists them.
_PANELS: dict[str, dict[str, Callable[..., None] | typer.Typer]] = {
    "Start here": {"demo": demo, "doctor": doctor},
    "Studies": {
        "clean": clean,
        "redact": redact,
        "simulate": simulate,
        "replay": replay,
        "import": omop.app,
        "validate": validate.app,
    },
    "Models": {
        "train": train,
        "tune": tune,
        "distill": distill,
        "evaluate": evaluate,
        "bdbert": bdbert,
        "recurrence": recurrence.app,
        "comorbidity": comorbidity.app,
    },
    "A running system": {
        "init": init,
        "serve": serve,
        "publish": publish,
        "export": export,
        "audit": account.audit,
        "patient": patient.app,
        "limit": limit.app,
        "team": team.app,
        "route": route.app,
        "account": account.app,
        "gateway": gateway.app,
        "model": model.app,
        "rejected": rejected.app,
        "clock": clock,
    },
}
for _panel, _commands in _PANELS.items():
    for _name, _command in _commands.items():
        if isinstance(_command, typer.Typer):
            app.add_typer(_command, name=_name, rich_help_panel=_panel)
        else:
            app.command(_name, rich_help_panel=_panel)(_command)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        out.print(f"moodwatch {version('moodwatch')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_print_version)
    ] = False,
) -> None:
    pass


def main() -> None:
    # Sweeping the objects that imports make, during them and again at exit, is a third of a short command.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    os.umask(0o077)  # whatever a command writes may be health data
    # Without a handler, Python would print libraries' warnings, which may quote a record.
    logging.getLogger().addHandler(logging.NullHandler())
    try:
        app()
    except (MoodwatchError, OSError) as error:
        print_error(error)
        sys.exit(1)
