"""The `moodwatch` command."""

import logging
import os
import sys

import typer

from moodwatch.errors import MoodwatchError
from moodwatch_services.cli import (
    account,
    comorbidity,
    gateway,
    model,
    omop,
    patient,
    recurrence,
    rejected,
    route,
    team,
    validate,
)
from moodwatch_services.cli.bdbert import bdbert
from moodwatch_services.cli.clean import clean
from moodwatch_services.cli.demo import demo
from moodwatch_services.cli.export import export
from moodwatch_services.cli.publish import publish
from moodwatch_services.cli.redact import redact
from moodwatch_services.cli.replay import replay
from moodwatch_services.cli.serve import init, serve
from moodwatch_services.cli.simulate import simulate
from moodwatch_services.cli.terminal import print_error
from moodwatch_services.cli.train import distill, evaluate, train, tune

app = typer.Typer(
    help="Early warning of bipolar mood episodes. Research software; not validated on patients.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would print local variables, which hold health data
)
app.command()(demo)
app.command()(clean)
app.command()(redact)
app.command()(simulate)
app.command()(bdbert)
app.command()(train)
app.command()(tune)
app.command()(distill)
app.command()(evaluate)
app.command()(replay)
app.command()(init)
app.command()(serve)
app.command()(publish)
app.command()(export)
app.command()(account.audit)
app.add_typer(omop.app, name="import")
app.add_typer(validate.app, name="validate")
app.add_typer(recurrence.app, name="recurrence")
app.add_typer(comorbidity.app, name="comorbidity")
app.add_typer(patient.app, name="patient")
app.add_typer(team.app, name="team")
app.add_typer(route.app, name="route")
app.add_typer(account.app, name="account")
app.add_typer(gateway.app, name="gateway")
app.add_typer(model.app, name="model")
app.add_typer(rejected.app, name="rejected")


def main() -> None:
    os.umask(0o077)  # whatever a command writes may be health data
    # Without a handler, Python would print libraries' warnings, which may quote a record.
    logging.getLogger().addHandler(logging.NullHandler())
    try:
        app()
    except (MoodwatchError, OSError) as error:
        print_error(error)
        sys.exit(1)
