"""PagerDuty's signed webhook, by which an acknowledgement on a phone reaches the alert."""

import asyncio
import hmac
import re

from fastapi import FastAPI, HTTPException, Request
from pydantic import BaseModel, ValidationError
from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError

from moodwatch.events import Action
from moodwatch.store.database import reading
from moodwatch.store.deliveries import read_deliveries
from moodwatch.store.pagings import find_paging
from moodwatch.store.progress import lock_progress
from moodwatch.store.routes import list_routes
from moodwatch.times import from_us, wall_clock_us
from moodwatch_services.gateway.limits import store_is_down, whole_body
from moodwatch_services.pager.messages import PAGE_ID
from moodwatch_streams.stages.alerting import take_actions

_MOST_BODY_BYTES = 256 * 2**10
# Resolving there only acknowledges here, where an alert ends with an outcome.
_ANSWERS = ("incident.acknowledged", "incident.resolved")


class _Agent(BaseModel):
    type: str = ""
    summary: str | None = None


class _Incident(BaseModel):
    incident_key: str | None = None
    title: str | None = None


class _Event(BaseModel):
    event_type: str
    agent: _Agent | None = None
    data: _Incident | None = None


class _Envelope(BaseModel):
    event: _Event


def create_answers_app(store: Engine) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.post("/v1/pagerduty/{route}", status_code=204)
    async def receive(route: str, request: Request) -> None:
        body = await whole_body(request, _MOST_BODY_BYTES)
        try:
            await asyncio.to_thread(
                _receive, store, route, body, request.headers.get("x-pagerduty-signature", "")
            )
        except DBAPIError:
            raise store_is_down() from None

    return app


def _receive(store: Engine, route_name: str, body: bytes, signatures: str) -> None:
    with reading(store) as db:
        secret = next((route.answer_secret for route, _ in list_routes(db) if route.name == route_name), None)
    if secret is None or not _is_signed(body, signatures, secret.get_secret_value()):
        raise HTTPException(401, "a valid X-PagerDuty-Signature is needed")
    try:
        event = _Envelope.model_validate_json(body).event
    except ValidationError:
        raise HTTPException(400, "the body is not a v3 webhook event") from None
    # An incident that times out, or that our own event closes, has not been seen by anybody.
    if (
        event.event_type not in _ANSWERS
        or not (event.data and event.agent)
        or event.agent.type != "user_reference"
    ):
        return
    if page := PAGE_ID.search(f"{event.data.incident_key} {event.data.title}"):
        name = re.sub(r"[\x00-\x1f]", " ", event.agent.summary or "somebody")[:100]
        _acknowledge(store, route_name, page["reference"], int(page["round"]), f"{name} (PagerDuty)")


def _is_signed(body: bytes, signatures: str, secret: str) -> bool:
    expected = f"v1={hmac.new(secret.encode(), body, 'sha256').hexdigest()}".encode()
    return any(hmac.compare_digest(expected, one.strip().encode()) for one in signatures.split(","))


def _acknowledge(store: Engine, route_name: str, reference: str, paging_round: int, by: str) -> None:
    """A route can answer only for what it was paged about."""
    with store.begin() as db:
        lock_progress(db, "actions", 0)
        if (paging := find_paging(db, reference)) is None:
            return
        patient_id, alert_id = paging.patient_id, paging.alert_id
        paged = {delivery.key for delivery in read_deliveries(db, patient_id)}
        if (patient_id, alert_id, route_name, paging_round, "trigger") in paged:
            now = from_us(wall_clock_us())
            answer = Action(
                patient_id=patient_id,
                time=now,
                act="acknowledge",
                by=by,
                alert_id=alert_id,
                round=paging_round,
            )
            take_actions(db, [answer])
