"""The console's application: its routes, its errors and the headers on every answer."""

import gc
from urllib.parse import urlencode

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from sqlalchemy.exc import DBAPIError
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Scope

from moodwatch.errors import MoodwatchError, describe_invalid
from moodwatch.privacy import redact
from moodwatch.store import reading
from moodwatch_services.console import api, pages, signing_in, wristband
from moodwatch_services.console.panels import panel_modules
from moodwatch_services.console.rendering import compile_templates, page
from moodwatch_services.console.visitors import REFRESH_HEADER, Site, is_api
from moodwatch_services.listening import before_answering
from moodwatch_streams.inlet import InletDownError

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self';"
        " form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def create_console(site: Site) -> ASGIApp:
    """Takes a second or two, so that the first page does not."""
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    app.state.site = site
    for module in (signing_in, pages, api):
        app.include_router(module.router)
    app.mount("/static", StaticFiles(packages=[("moodwatch_services.console", "static")]))
    for kind in (HTTPException, RequestValidationError, MoodwatchError, DBAPIError):
        app.add_exception_handler(kind, _explain)

    @app.get("/healthz")
    def health() -> str:
        with reading(site.store) as db:
            db.exec_driver_sql("SELECT 1").close()
        return "ok"

    def add_headers(scope: Scope, answer: Message) -> None:
        headers = MutableHeaders(scope=answer)
        headers.update(_HEADERS)
        headers["Cache-Control"] = "no-cache" if scope["path"].startswith("/static/") else "no-store"
        if site.is_https:
            headers["Strict-Transport-Security"] = "max-age=31536000"

    _warm_up()
    return before_answering(app, add_headers)


def _warm_up() -> None:
    panel_modules()
    compile_templates()
    wristband.warm_up()
    redact("A word that no list holds, like xyzzyq, loads them all.")
    # Otherwise a full collection walks all of the above, and adds 150 ms to whichever page sets it off.
    gc.collect()
    gc.freeze()


def _explain(request: Request, error: Exception) -> Response:
    status, cause, headers = 503, "the store is down; try again in a moment", None
    if isinstance(error, HTTPException):
        status, cause, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, RequestValidationError):
        status, cause = 422, describe_invalid(error.errors())
    elif isinstance(error, MoodwatchError):
        status, cause = 503 if isinstance(error, InletDownError) else 422, str(error)
    if is_api(request) or REFRESH_HEADER in request.headers:
        return JSONResponse({"detail": cause}, status, headers)
    if status != 401:
        return page(request, "error.html", status, cause=cause)
    url = request.url
    # A form that was sent too late is not sent again. It leads back to the page that it was on.
    path = url.path if request.method == "GET" else "/patient" if url.path.startswith("/patient/") else "/"
    destination = f"{path}?{url.query}" if url.query else path
    return RedirectResponse(
        "/sign-in" + (f"?{urlencode({'next': destination})}" if destination != "/" else ""), 303
    )
