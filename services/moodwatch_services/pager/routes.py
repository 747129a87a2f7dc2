"""Checks a route before it is saved, and sends it a test page."""

import asyncio
import base64
import re
import secrets
from contextlib import suppress
from datetime import UTC, datetime

from moodwatch.alerts import Route
from moodwatch.errors import MoodwatchError
from moodwatch_services.pager.chat import open_service
from moodwatch_services.pager.http import check_url
from moodwatch_services.pager.messages import Message, Reply
from moodwatch_services.pager.senders import send_all
from moodwatch_services.pager.settings import PagerSettings

_SIGNING_PREFIX = "whsec_"


def new_signing_secret() -> str:
    return _SIGNING_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def check_route(route: Route) -> None:
    if route.channel == "apprise":
        open_service(route)
    else:
        check_url(route.address.get_secret_value(), route.internal)
    problems = {
        "a PagerDuty routing key has 32 letters and digits": route.channel == "pagerduty"
        and not re.fullmatch(r"[A-Za-z0-9]{32}", route.secret_text),
        f"a signing secret is {_SIGNING_PREFIX} and 24 to 64 bytes in base64": route.channel == "webhook"
        and not _is_signing_secret(route.secret_text),
        "an Apprise URL holds its own credentials, so it takes no --secret": route.channel == "apprise"
        and route.secret,
        "a secret has no spaces, and only ASCII characters": not re.fullmatch(r"[!-~]*", route.secret_text),
        "--answer-secret is only for PagerDuty": route.answer_secret and route.channel != "pagerduty",
        "--identifier-system is needed for FHIR, and for nothing else": (route.channel == "fhir")
        != bool(route.identifier_system),
        "the health record takes every onset alert and no other kind: give it --all": route.channel == "fhir"
        and (route.audience, route.kinds) != ("all", ("onset",)),
    }
    if problem := next((text for text, is_found in problems.items() if is_found), None):
        raise MoodwatchError(problem)


def send_test_page(route: Route, settings: PagerSettings) -> Reply:
    """Past the outbox, once, so that the operator sees the answer."""
    link = f"{settings.console_url}/"
    message = Message(
        f"mw-test-{secrets.token_hex(8)}", "trigger", datetime.now(UTC), "TEST (no patient)", link
    )
    replies: dict[int, Reply] = {}
    asyncio.run(send_all(route, [message], replies, settings.page_timeout_s))
    return replies[0]


def _is_signing_secret(text: str) -> bool:
    with suppress(ValueError):
        key = base64.b64decode(text.removeprefix(_SIGNING_PREFIX), validate=True)
        return text.startswith(_SIGNING_PREFIX) and 24 <= len(key) <= 64
    return False
