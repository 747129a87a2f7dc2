"""Whether each variable is known and usable, and whether the gateway and the console could be served."""

import os
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from cryptography.x509 import load_pem_x509_certificates
from pydantic import ValidationError

from moodwatch.errors import MoodwatchError, describe_invalid
from moodwatch_services.connectors.radar import RadarSettings
from moodwatch_services.doctor.certificates import expiry_of
from moodwatch_services.doctor.findings import Finding, failed, ok, warning
from moodwatch_services.listening import own_address, tls_context
from moodwatch_services.settings import HttpSettings, ServerSettings
from moodwatch_streams.settings import load_settings

VARIABLES = {
    f"{kind.model_config['env_prefix']}{name}".upper()
    for kind in (ServerSettings, RadarSettings)
    for name in kind.model_fields
}
_PREFIX = "MOODWATCH_"
_READ_BY_OTHERS = {"MOODWATCH_DATABASE_PASSWORD", "MOODWATCH_PUBLISH", "MOODWATCH_TEST_DATA"}
_LOOK_UP = "See docs/reference/settings.md."


def check_listener(settings: HttpSettings) -> Iterator[Finding]:
    own_address(settings)
    tls_context(settings)
    yield ok(f"set to listen on {settings.own_url}")
    if settings.tls_cert_file:
        chain = load_pem_x509_certificates(settings.tls_cert_file.read_bytes())
        yield expiry_of(
            min(chain, key=lambda certificate: certificate.not_valid_after_utc),
            "the certificate",
            "Renew it and restart the gateway and the console. Without one, no data comes in.",
        )


def check_names() -> Iterator[Finding]:
    given = {name.upper() for name, value in os.environ.items() if value}
    endings = [name.removeprefix(_PREFIX) for name in VARIABLES]
    for name in sorted(given - VARIABLES - _READ_BY_OTHERS):
        prefix, _, ending = name.partition("_")
        if not get_close_matches(f"{prefix}_", [_PREFIX], cutoff=0.85):
            continue
        if meant := get_close_matches(ending, endings, 1, cutoff=0.75):
            yield failed(f"{name} is no setting, and is ignored", f"Did you mean {_PREFIX}{meant[0]}?")
        else:
            yield warning(f"{name} is no setting, and is ignored", _LOOK_UP)
    if any(name.startswith(f"{_PREFIX}RADAR_") for name in given & VARIABLES):
        try:
            load_settings(RadarSettings)
        except MoodwatchError as error:
            yield failed(str(error), "See docs/reference/radar-base.md.")


def read_settings(**options: Any) -> tuple[ServerSettings, dict[str, Finding]]:
    """A setting that is not valid takes its default, so that the rest can be checked. They come by name."""
    values = {name: value for name, value in options.items() if value is not None}
    invalid: dict[str, Finding] = {}
    fields = ServerSettings.model_fields
    while True:
        try:
            settings = ServerSettings(**values)
            break
        except ValidationError as error:
            first = error.errors()[0]
            text = describe_invalid([{**first, "loc": [f"{_PREFIX}{n}".upper() for n in first["loc"][:1]]}])
            # A rule about several settings names their variables in its message.
            names = {name for name in fields if f"{_PREFIX}{name}".upper() in text} - invalid.keys()
            if not names:
                raise MoodwatchError(text) from None
            for name in names:
                values[name], invalid[name] = fields[name].default, failed(text, _LOOK_UP)
    try:
        _ = settings.is_deployed
    except MoodwatchError as error:
        invalid["mode"] = failed(str(error), _LOOK_UP)
    if options.get("data") and settings.database_url:
        invalid["data"] = failed(
            "--data names an embedded store, but MOODWATCH_DATABASE_URL is set", "Drop one."
        )
    return settings, invalid
