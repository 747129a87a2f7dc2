"""Signing in and out, by password or by a one-time link."""

import re
from math import ceil
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.concurrency import run_in_threadpool

from moodwatch.errors import MoodwatchError
from moodwatch.events import is_name
from moodwatch.store.access import (
    audit,
    change_account,
    end_session,
    find_account,
    forgive_attempts,
    redeem_link,
    spend_attempt,
    start_session,
)
from moodwatch.times import MINUTE_US, SECOND_US, wall_clock_us
from moodwatch_services.console.passwords import hash_password, is_password
from moodwatch_services.console.rendering import page
from moodwatch_services.console.visitors import Fields, SignedIn, address_of, csrf_token_of, site_of

router = APIRouter()
Destination = Annotated[str, Query(alias="next")]
_OWN_PATH = re.compile(r"/(?!/)[\w/.~%?&=+-]*", re.ASCII)


@router.get("/sign-in")
def sign_in_form(request: Request, link: str = "") -> Response:
    # A link asks for a click, or a mail scanner that follows it would use it up.
    return page(request, "sign_in.html", link=link, name="", error=None)


@router.post("/sign-in")
async def sign_in(request: Request, fields: Fields, destination: Destination = "/") -> Response:
    try:
        token = await _authenticate(request, fields)
    except HTTPException as refusal:
        name = fields.get("name", "")
        return page(request, "sign_in.html", refusal.status_code, link="", name=name, error=refusal.detail)
    response = RedirectResponse(destination if _OWN_PATH.fullmatch(destination) else "/", 303)
    return _with_cookie(request, response, token)


@router.post("/api/sign-in")
async def sign_in_to_api(request: Request, fields: Fields) -> Response:
    token = await _authenticate(request, fields)
    return _with_cookie(request, JSONResponse({"csrf_token": csrf_token_of(token)}), token)


@router.get("/api/session")
def session(visitor: SignedIn) -> dict[str, str]:
    return {"name": visitor.account.name, "csrf_token": visitor.csrf_token}


@router.post("/sign-out")
@router.post("/api/sign-out")
def sign_out(request: Request, visitor: SignedIn) -> Response:
    with visitor.site.access_store.begin() as db:
        end_session(db, visitor.token)
    visitor.audit("signed out")
    return _with_cookie(request, RedirectResponse("/sign-in", 303), None)


@router.get("/password")
def password_form(request: Request, visitor: SignedIn) -> Response:
    return page(request, "password.html", error=None)


@router.post("/password")
async def change_password(request: Request, visitor: SignedIn, fields: Fields) -> Response:
    site, account, new = visitor.site, visitor.account, fields.get("new", "")

    def change() -> str:
        if new != fields.get("again"):
            raise MoodwatchError("the two new passwords differ")
        password_hash = hash_password(new, account.name)
        if account.password_hash:
            _check_password(request, account.name, fields.get("current", ""))
        with site.access_store.begin() as db:
            change_account(db, account.name, password_hash=password_hash)
            audit.record(db, wall_clock_us(), account.name, visitor.address, "changed password")
            return start_session(db, account.name, wall_clock_us())

    try:
        with site.password_checks.take():
            token = await run_in_threadpool(change)
    except MoodwatchError as error:
        return page(request, "password.html", 422, error=str(error))
    except HTTPException as refusal:
        return page(request, "password.html", refusal.status_code, error=refusal.detail)
    return _with_cookie(request, RedirectResponse("/?done=password", 303), token)


async def _authenticate(request: Request, fields: dict[str, Any]) -> str:
    """Returns a new session's token."""
    site, link = site_of(request), str(fields.get("link", ""))

    def authenticate() -> str:
        name: str | None = str(fields.get("name", "")).strip()
        if not link:
            _check_password(request, str(name), str(fields.get("password", "")))
        with site.access_store.begin() as db:
            name = redeem_link(db, link, wall_clock_us()) if link else name
            if name is None:
                raise HTTPException(401, "that link has been used or has expired")
            end_session(db, request.cookies.get(site.cookie_name, ""))
            how = "signed in by link" if link else "signed in"
            audit.record(db, wall_clock_us(), name, address_of(request), how)
            return start_session(db, name, wall_clock_us())

    with site.password_checks.take():
        return await run_in_threadpool(authenticate)


def _check_password(request: Request, name: str, password: str) -> None:
    site, now_us = site_of(request), wall_clock_us()
    # Behind a proxy everybody has its address, and one guesser could lock them all out.
    address = None if site.is_behind_proxy else address_of(request)
    with site.access_store.begin() as db:
        wait_us = spend_attempt(db, name, address, now_us)
        account = find_account(db, name) if is_name(name) else None
    if wait_us:
        cause = f"too many attempts; try again in {ceil(wait_us / MINUTE_US)} min"
        raise HTTPException(429, cause, {"Retry-After": str(ceil(wait_us / SECOND_US))})
    is_right = is_password(password, account.password_hash if account and not account.disabled else None)
    with site.access_store.begin() as db:
        if is_right:
            forgive_attempts(db, name, address)
            return
        audit.record(db, now_us, name if account else "(unknown)", address_of(request), "failed to sign in")
    raise HTTPException(401, "the name or the password is wrong")


def _with_cookie(request: Request, response: Response, token: str | None) -> Response:
    site = site_of(request)
    # Lax, not Strict: the link in a page comes from another site, and should not ask for a password again.
    response.set_cookie(
        site.cookie_name,
        token or "",
        max_age=None if token else 0,
        secure=site.is_https,
        httponly=True,
        samesite="lax",
    )
    return response
