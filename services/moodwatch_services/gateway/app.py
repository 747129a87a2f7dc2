"""The gateway's routes."""

from typing import Annotated, Any

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from prometheus_client import Counter
from pydantic.json_schema import models_json_schema
from pydantic_core import from_json
from starlette.types import ASGIApp

from moodwatch.events import (
    RECORD_TYPES,
    Action,
    Chunk,
    DailySummary,
    Event,
    LimitChange,
    Name,
    SelfReport,
    Topic,
    UnreadableMessageError,
    ZoneChange,
    patient_named_in,
    unpack,
)
from moodwatch.store.access import Gateway
from moodwatch_services.gateway import limits
from moodwatch_services.gateway.reception import (
    SUFFIX_OF_MEDIA_TYPE,
    Door,
    Receipt,
    Reception,
    receive_upload,
)
from moodwatch_services.listening import before_answering

JSON, MESSAGEPACK = "application/json", "application/msgpack"
_ROUTES: dict[str, tuple[Topic, tuple[type[Event], ...]]] = {
    "chunks": ("sensors", (Chunk,)),
    "self-reports": ("ema", (SelfReport,)),
    "daily-summaries": ("ema", (DailySummary,)),
    "zone-changes": ("ema", (ZoneChange,)),
    "clinical-events": (
        "clinical",
        tuple(
            kind
            for kind in RECORD_TYPES
            if kind.spec.topic == "clinical" and kind not in (Action, LimitChange)
        ),
    ),
}
_ANSWERS: dict[int | str, dict[str, Any]] = {
    400: {"description": "The body is not JSON or MessagePack."},
    401: {"description": "No token, or a revoked one."},
    403: {"description": "A patient or a kind of event that is not this gateway's. Nothing was taken."},
    408: {"description": "The body stopped arriving. Send it again."},
    413: {"description": "The body or the number of events is past its limit."},
    415: {"description": "Another Content-Type, or a Content-Encoding."},
    422: {"description": "Every event was rejected, or the file cannot be read."},
    429: {"description": "Too many requests. Send it again after Retry-After."},
    503: {"description": "The store or the broker is down. Send it again after Retry-After."},
}
_REQUESTS = Counter("moodwatch_http_requests", "Requests that the gateway answered.", ["status"])
_BEARER = HTTPBearer(auto_error=False)


def create_app(reception: Reception, requests_per_s: float) -> ASGIApp:
    # The interactive docs are off, because they load scripts from other hosts.
    app = FastAPI(title="moodwatch gateway", version="1", docs_url=None, redoc_url=None)
    rate = limits.RateLimit(requests_per_s)
    requests, uploads = limits.Slots(limits.MAX_REQUESTS_AT_ONCE), limits.Slots(limits.MAX_UPLOADS_AT_ONCE)

    async def identify(bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_BEARER)]) -> Gateway:
        with requests.take():
            gateway = await reception.identify(bearer.credentials if bearer else None)
        rate.spend(gateway.name)
        return gateway

    def add_route(name: str, topic: Topic, models: tuple[type[Event], ...]) -> None:
        door = Door(tuple(model.model_fields["type"].default for model in models), topic)

        async def post_events(
            request: Request, response: Response, gateway: Annotated[Gateway, Depends(identify)]
        ) -> Receipt:
            if topic == "clinical" and not gateway.clinical:
                raise HTTPException(403, "this gateway's token is not for clinical events")
            with requests.take():
                items = await _read_items(request)
                await reception.authorize(gateway, set(filter(None, map(patient_named_in, items))))
                return _with_status(await reception.receive(door, items), response)

        one = {"anyOf": [{"$ref": f"#/components/schemas/{model.__name__}"} for model in models]}
        schema = {"anyOf": [one, {"type": "array", "items": one, "maxItems": limits.MAX_EVENTS_PER_REQUEST}]}
        body = _request_body(dict.fromkeys((JSON, MESSAGEPACK), schema))
        app.post(f"/v1/{name}", name=f"send {name}", responses=_ANSWERS, openapi_extra=body)(post_events)

    for name, (topic, models) in _ROUTES.items():
        add_route(name, topic, models)

    file_body = _request_body({kind: {"type": "string", "format": "binary"} for kind in SUFFIX_OF_MEDIA_TYPE})

    @app.post("/v1/recordings", responses=_ANSWERS, openapi_extra=file_body)
    async def upload_recording(
        patient_id: Name, request: Request, response: Response, gateway: Annotated[Gateway, Depends(identify)]
    ) -> Receipt:
        """An E4 session's zip, or one EmbracePlus Avro file. The receipt counts its chunks."""
        await reception.authorize(gateway, [patient_id])
        with uploads.take():
            body = limits.limited_body(request, limits.MAX_UPLOAD_BYTES)
            return _with_status(
                await receive_upload(reception, patient_id, _media_type(request), body), response
            )

    @app.get("/healthz")
    async def health() -> str:
        with requests.take():
            await reception.in_store(lambda db: db.exec_driver_sql("SELECT 1").close())
        return "ok"

    bodies = [(model, "validation") for _, models in _ROUTES.values() for model in models]
    _, schemas = models_json_schema(bodies, ref_template="#/components/schemas/{model}")  # type: ignore[arg-type]
    app.openapi()["components"]["schemas"].update(schemas["$defs"])
    return before_answering(app, lambda _, answer: _REQUESTS.labels(answer["status"]).inc())


async def _read_items(request: Request) -> list[object]:
    if (media_type := _media_type(request)) not in (JSON, MESSAGEPACK):
        raise HTTPException(415, f"Content-Type must be {JSON} or {MESSAGEPACK}")
    body = await limits.whole_body(request, limits.MAX_BODY_BYTES)
    try:
        value = from_json(body) if media_type == JSON else unpack(body)
    except (ValueError, UnreadableMessageError) as error:
        raise HTTPException(400, f"the body cannot be read: {error}") from None
    items = value if isinstance(value, list) else [value]
    if len(items) > limits.MAX_EVENTS_PER_REQUEST:
        raise HTTPException(413, f"a request may hold at most {limits.MAX_EVENTS_PER_REQUEST} events")
    return items


def _media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def _with_status(receipt: Receipt, response: Response) -> Receipt:
    if receipt.rejected and not receipt.accepted:
        response.status_code = 422
    return receipt


def _request_body(schemas: dict[str, Any]) -> dict[str, Any]:
    return {
        "requestBody": {"required": True, "content": {kind: {"schema": s} for kind, s in schemas.items()}}
    }
