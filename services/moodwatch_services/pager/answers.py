"""PagerDuty's signed webhook, by which an acknowledgement on a phone reaches the alert.

PagerDuty drops a webhook that gets a 4xx, and after three in a row sends none for 24 hours. So a signed
request that cannot be used is still accepted, unless it is known to be false. Either way it changes no
alert, and the fault shows on the route.
"""

import asyncio
import hmac
import logging
import re

from fastapi import FastAPI, Request, Response
from pydantic import BaseModel, ValidationError
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from moodwatch.alerts import Route
from moodwatch.events import Action
from moodwatch.pipeline import take_actions
from moodwatch.store import reading
from moodwatch.store.access import disabled_names
from moodwatch.store.care import (
    Delivery,
    find_escalation,
    list_routes,
    read_deliveries,
    require_team,
    teams_of,
    write_answer_error,
)
from moodwatch.store.data import lock_progress
from moodwatch.times import from_us, wall_clock_us
from moodwatch_services.gateway import store_is_down, whole_body
from moodwatch_services.pager.messages import PAGE_ID

log = logging.getLogger(__name__)

_MOST_BODY_BYTES = 256 * 2**10  # PagerDuty sends nothing larger
# Resolving there only acknowledges here, where an alert ends with an outcome.
_ANSWERS = ("incident.acknowledged", "incident.resolved")


class _UnusableError(Exception):
    """Its text repeats nothing from the request."""

    def __init__(self, cause: str, status: int) -> None:
        super().__init__(cause)
        self.status = status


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

    @app.post("/v1/pagerduty/{route:path}")
    async def receive(route: str, request: Request) -> Response:
        body = await whole_body(request, _MOST_BODY_BYTES)
        signatures = request.headers.get("x-pagerduty-signature", "")
        try:
            status = await asyncio.to_thread(_receive, store, route.rstrip("/"), body, signatures)
        except DBAPIError:
            raise store_is_down() from None
        return Response(status_code=status if signatures else 401)

    return app


def _receive(store: Engine, route_name: str, body: bytes, signatures: str) -> int:
    """Returns the status to answer with."""
    with reading(store) as db:
        route, condition = next((one for one in list_routes(db) if one[0].name == route_name), (None, None))
    try:
        event = _verified_event(route, body, signatures)
    except _UnusableError as error:
        log.warning("a request to PagerDuty's webhook was not used: %s", error)
        _report(store, route_name, body, str(error))
        return error.status
    if condition and condition.answer_error:
        with store.begin() as db:
            write_answer_error(db, route_name, None)
    # An incident that times out, or that our own event closes, has not been seen by anybody.
    if (
        event.event_type in _ANSWERS
        and (event.data and event.agent and event.agent.type == "user_reference")
        and (page := PAGE_ID.search(f"{event.data.incident_key} {event.data.title}"))
    ):
        name = re.sub(r"[\x00-\x1f]", " ", event.agent.summary or "somebody")[:100]
        _acknowledge(store, route_name, page["reference"], int(page["round"]), f"{name} (PagerDuty)")
    return 204


def _verified_event(route: Route | None, body: bytes, signatures: str) -> _Event:
    if route is None:
        raise _UnusableError("the webhook's URL names no route", 401)
    if route.answer_secret is None:
        raise _UnusableError("the route has no --answer-secret", 202)
    if not _is_signed(body, signatures, route.answer_secret.get_secret_value()):
        raise _UnusableError("the signature does not match the route's --answer-secret", 401)
    try:
        return _Envelope.model_validate_json(body).event
    except ValidationError:
        raise _UnusableError("the body is not a v3 webhook event", 202) from None


def _is_signed(body: bytes, signatures: str, secret: str) -> bool:
    expected = f"v1={hmac.new(secret.encode(), body, 'sha256').hexdigest()}".encode()
    return any(hmac.compare_digest(expected, one.strip().encode()) for one in signatures.split(","))


def _report(store: Engine, route_name: str, body: bytes, error: str) -> None:
    """Only of a request that quotes a page's random id, so that a stranger can raise no warning."""
    if not (page := PAGE_ID.search(body.decode(errors="replace"))):
        return
    with reading(store) as db:
        paged = {delivery.route for delivery in _triggers(db, page["reference"], int(page["round"]))}
        errors = {route.name: c.answer_error for route, c in list_routes(db) if route.channel == "pagerduty"}
    if not paged:
        return
    # If neither the URL's route nor the page's is left, the route has a new name.
    for name in errors.keys() & {route_name} or errors.keys() & paged or errors:
        if errors[name] != error:
            with store.begin() as db:
                write_answer_error(db, name, error)


def _triggers(db: Connection, reference: str, paging_round: int) -> list[Delivery]:
    if (escalation := find_escalation(db, reference)) is None:
        return []
    return [
        delivery
        for delivery in read_deliveries(db, escalation.patient_id)
        if (delivery.alert_id, delivery.round, delivery.event)
        == (escalation.alert_id, paging_round, "trigger")
    ]


def _acknowledge(store: Engine, route_name: str, reference: str, paging_round: int, by: str) -> None:
    """A route can answer only for what it was paged about."""
    with store.begin() as db:
        lock_progress(db, "actions", 0)
        for trigger in _triggers(db, reference, paging_round):
            if trigger.route == route_name and _is_responsible(db, trigger):
                answer = Action(
                    patient_id=trigger.patient_id,
                    time=from_us(wall_clock_us()),
                    act="acknowledge",
                    by=by,
                    alert_id=trigger.alert_id,
                    round=paging_round,
                )
                take_actions(db, [answer])


def _is_responsible(db: Connection, trigger: Delivery) -> bool:
    """Somebody who has left closes their incident to silence it, which must not stand the others down."""
    if trigger.audience in ("all", "fallback"):
        return True
    if (name := teams_of(db, [trigger.patient_id]).get(trigger.patient_id)) is None:
        return False
    return (
        trigger.team == name or trigger.member in require_team(db, name).without(disabled_names(db)).members
    )
