"""The pages' routes."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from moodwatch.errors import MoodwatchError
from moodwatch.events import SYSTEM, AlertKind
from moodwatch.times import DAY_US, to_us
from moodwatch_services.console.desk import Act, AtDesk, Desk, PageNumber, PatientId, Search
from moodwatch_services.console.rendering import page, url
from moodwatch_services.console.visitors import Fields
from moodwatch_streams.inlet import InletDownError

router = APIRouter()
_DEFAULT_DAYS = 91


@router.get("/")
def worklist(
    request: Request,
    desk: AtDesk,
    search: Search = "",
    queue: AlertKind | None = None,
    number: PageNumber = 1,
) -> Response:
    found = desk.worklist(search, queue, number)
    return page(request, "worklist.html", worklist=found, desk=desk, search=search, only=queue, number=number)


@router.get("/patients")
def patients(request: Request, desk: AtDesk, search: Search = "", number: PageNumber = 1) -> Response:
    found = desk.patients(search, number)
    return page(
        request,
        "patients.html",
        patients=found,
        desk=desk,
        stoppages=desk.stoppages(),
        search=search,
        number=number,
    )


@router.get("/programme")
def programme(request: Request, desk: AtDesk) -> Response:
    return page(request, "programme.html", programme=desk.programme(), desk=desk, stoppages=desk.stoppages())


@router.get("/p/{pseudonym}")
def link_in_a_page(desk: AtDesk, pseudonym: str) -> Response:
    return RedirectResponse(url("/patient", id=desk.patient_called(pseudonym)), 303)


@router.get("/patient")
def patient(
    request: Request,
    desk: AtDesk,
    patient_id: PatientId,
    days: Annotated[int, Query(ge=1, le=36_500)] = _DEFAULT_DAYS,
) -> Response:
    return _patient_page(request, desk, patient_id, 200, days, refused=None)


@router.post("/patient/{act}")
def do(request: Request, desk: AtDesk, act: Act, patient_id: PatientId, fields: Fields) -> Response:
    try:
        desk.do(act, patient_id, fields)
    except MoodwatchError as error:
        refused = {"act": act, "cause": str(error), "fields": fields}
        status = 503 if isinstance(error, InletDownError) else 422
        return _patient_page(request, desk, patient_id, status, _DEFAULT_DAYS, refused)
    return RedirectResponse(url("/patient", id=patient_id, done=act), 303)


def _patient_page(
    request: Request, desk: Desk, patient_id: str, status: int, days: int, refused: dict[str, Any] | None
) -> Response:
    """A form that was `refused` is shown again as it was filled in."""
    patient = desk.patient(patient_id)
    shown = [score for score in patient.scores if to_us(score.time) >= desk.now_us - days * DAY_US]
    start_us = min(to_us(shown[0].time), desk.now_us - 14 * DAY_US) if shown else 0
    return page(
        request,
        "patient.html" if patient.is_whole and patient_id != SYSTEM else "alerts_only.html",
        status,
        patient=patient,
        zone=patient.profile.zone,
        now_us=desk.now_us,
        days=days,
        shown_scores=shown,
        span_us=(start_us, desk.now_us + DAY_US // 2),
        refused=refused,
        stoppages=desk.stoppages(),
    )
