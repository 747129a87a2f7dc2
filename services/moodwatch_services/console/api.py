"""The JSON API, which gives what the pages show."""

from dataclasses import is_dataclass

from fastapi import APIRouter, Response
from pydantic_core import to_json

from moodwatch.events import AlertKind
from moodwatch_services.console.desk import Act, AtDesk, PageNumber, PatientId, Search
from moodwatch_services.console.visitors import Fields

router = APIRouter(prefix="/api")


@router.get("/worklist")
def worklist(
    desk: AtDesk, search: Search = "", queue: AlertKind | None = None, number: PageNumber = 1
) -> Response:
    return _json(desk.worklist(search, queue, number))


@router.get("/patients")
def patients(desk: AtDesk, search: Search = "", number: PageNumber = 1) -> Response:
    return _json(desk.patients(search, number))


@router.get("/programme")
def programme(desk: AtDesk) -> Response:
    return _json(desk.programme())


@router.get("/patient")
def patient(desk: AtDesk, patient_id: PatientId) -> Response:
    return _json(desk.patient(patient_id))


@router.post("/patient/{act}")
def do(desk: AtDesk, act: Act, patient_id: PatientId, fields: Fields) -> Response:
    return _json({"changed": desk.do(act, patient_id, fields)})


def _json(value: object) -> Response:
    return Response(to_json(_named(value), inf_nan_mode="null"), media_type="application/json")


def _named(value: object) -> object:
    """A named tuple would otherwise be written as an array."""
    if is_dataclass(value):
        value = vars(value)
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: _named(item) for key, item in value.items()}
    return [_named(item) for item in value] if isinstance(value, list) else value
