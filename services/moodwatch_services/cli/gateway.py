"""`moodwatch gateway ...`"""

from typing import Annotated

import typer

from moodwatch.errors import MoodwatchError
from moodwatch.store import access
from moodwatch_services.cli import terminal
from moodwatch_services.cli.options import (
    DataFolder,
    PatientIds,
    assigning,
    require_names,
    snapshot,
    transaction,
)

app = typer.Typer(help="Manage who may send data over HTTP.", no_args_is_help=True)
GatewayName = Annotated[str, typer.Argument(metavar="NAME")]


@app.command()
def add(
    name: GatewayName,
    clinical: Annotated[bool, typer.Option("--clinical", help="Let it send clinical events too.")] = False,
    data: DataFolder = None,
) -> None:
    """Print a new token, which is shown only once. It replaces the gateway's earlier one."""
    require_names("a gateway's name", [name])
    with transaction(data) as db:
        earlier = next((gateway for gateway, _, _ in access.list_gateways(db) if gateway.name == name), None)
        token = access.issue_token(db, access.Gateway(name, clinical))
    terminal.out.print(token)
    if earlier:
        terminal.err.print(f"The earlier token of {name} no longer works.")
        if earlier.clinical and not clinical:
            terminal.err.print("Unlike it, this one cannot send clinical events; --clinical allows that.")


@app.command()
def revoke(name: GatewayName, data: DataFolder = None) -> None:
    """Refuse the gateway's token from its next request on."""
    with transaction(data) as db:
        access.revoke_token(db, name)
    terminal.out.print(f"Revoked the token of {name}.")


@app.command()
def assign(name: GatewayName, patient_ids: PatientIds, data: DataFolder = None) -> None:
    """Let the gateway send data for these patients."""
    with assigning(patient_ids, data) as db:
        access.assign_patients(db, name, patient_ids)
    terminal.out.print(f"{name} may now send data for {', '.join(patient_ids)}.")


@app.command()
def unassign(name: GatewayName, patient_ids: PatientIds, data: DataFolder = None) -> None:
    """Stop the gateway from sending data for these patients."""
    with transaction(data) as db:
        for patient_id in dict.fromkeys(patient_ids):
            if not access.unassign_patient(db, patient_id, name):
                raise MoodwatchError(f"{patient_id!r} is not assigned to {name}, so nothing was changed")
    terminal.out.print(f"{name} may no longer send data for {', '.join(patient_ids)}.")


@app.command("list")
def list_(data: DataFolder = None) -> None:
    """List the gateways."""
    with snapshot(data) as db:
        rows = [
            (gateway.name, "valid" if is_valid else "revoked", "yes" if gateway.clinical else "no", patients)
            for gateway, is_valid, patients in access.list_gateways(db)
        ]
    terminal.print_table(("gateway", "token", "clinical", "patients"), rows)
