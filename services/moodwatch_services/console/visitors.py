"""What a running console is made of, who sent a request, and whether they meant to."""

import hmac
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any
from urllib.parse import parse_qsl

from fastapi import Depends, HTTPException, Request
from pydantic_core import from_json
from sqlalchemy import Engine

from moodwatch.store.access import Account, audit, resume_session
from moodwatch.times import wall_clock_us
from moodwatch_services.gateway import Slots, whole_body
from moodwatch_streams.inlet import Inlet

_PASSWORD_CHECKS_AT_ONCE = 8  # each takes 64 MiB
MAX_BODY_BYTES = 64 * 2**10
REFRESH_HEADER = "Moodwatch-Refresh"  # marks a request that no person made


@dataclass(frozen=True)
class Site:
    store: Engine
    access_store: Engine
    inlet: Inlet
    is_https: bool = False
    is_behind_proxy: bool = False
    # The patients' time, which the demo sets back. Sessions and the audit log keep to the wall clock.
    clock_us: Callable[[], int] = wall_clock_us
    password_checks: Slots = field(default_factory=lambda: Slots(_PASSWORD_CHECKS_AT_ONCE))

    @property
    def cookie_name(self) -> str:
        # With the prefix, a browser lets no other host of the domain plant this cookie.
        return "__Host-moodwatch" if self.is_https else "moodwatch"


@dataclass(frozen=True)
class Visitor:
    site: Site
    account: Account
    token: str
    address: str
    is_refresh: bool

    @property
    def csrf_token(self) -> str:
        return csrf_token_of(self.token)

    def audit(self, action: str, patient_id: str | None = None, once_in_us: int = 0) -> None:
        name, now_us = self.account.name, wall_clock_us()
        with self.site.access_store.begin() as db:
            if not (once_in_us and audit.has_entry(db, now_us - once_in_us, name, action)):
                audit.record(db, now_us, name, self.address, action, patient_id)


def site_of(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


def address_of(request: Request) -> str:
    return request.client.host if request.client else "-"


def is_api(request: Request) -> bool:
    return request.url.path.startswith("/api/")


def csrf_token_of(session_token: str) -> str:
    return hmac.new(session_token.encode(), b"csrf", "sha256").hexdigest()


async def _fields(request: Request) -> dict[str, Any]:
    """The form, or for the API the JSON object, less what was left blank. Empty unless it is a POST."""
    if request.method != "POST":
        return {}
    if _is_from_another_site(request):
        raise HTTPException(403, "this request came from another site")
    body = await whole_body(request, MAX_BODY_BYTES)
    try:
        fields = from_json(body or b"{}") if is_api(request) else dict(parse_qsl(body.decode()))
    except ValueError:
        fields = None
    if not isinstance(fields, dict):
        raise HTTPException(400, f"the body must be {'a JSON object' if is_api(request) else 'a form'}")
    return fields


Fields = Annotated[dict[str, Any], Depends(_fields)]


def _signed_in(request: Request, fields: Fields) -> Visitor:
    site, is_refresh = site_of(request), REFRESH_HEADER in request.headers
    account, token = None, request.cookies.get(site.cookie_name, "")
    if token:
        with site.access_store.begin() as db:
            account = resume_session(db, token, wall_clock_us(), is_activity=not is_refresh)
    if account is None:
        raise HTTPException(401, "sign in first")
    visitor = request.state.visitor = Visitor(site, account, token, address_of(request), is_refresh)
    if request.method == "POST":
        given = str(fields.pop("csrf_token", request.headers.get("X-CSRF-Token")))
        if not hmac.compare_digest(given.encode(), visitor.csrf_token.encode()):
            raise HTTPException(403, "the CSRF token is missing or old; load the page again")
    return visitor


SignedIn = Annotated[Visitor, Depends(_signed_in)]


def _is_from_another_site(request: Request) -> bool:
    """This also guards the sign-in form, which has no session to tie a token to."""
    if relation := request.headers.get("Sec-Fetch-Site"):
        return relation not in ("same-origin", "none")
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("Host")
