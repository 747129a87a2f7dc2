"""The pager's settings. Its destinations are routes, which live in the store."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, SecretStr

from moodwatch_streams.settings import Settings


def _base_url(text: str) -> str:
    if text and not re.fullmatch(r"https?://[^\s?#]+", text):
        raise ValueError("it must look like https://moodwatch.example.org")
    return text.rstrip("/")


class PagerSettings(Settings):
    console_url: Annotated[str, AfterValidator(_base_url)] = ""
    page_timeout_s: Annotated[float, Field(gt=0, le=60)] = 15
    heartbeat_url: SecretStr | None = None
    heartbeat_every_s: Annotated[float, Field(gt=0)] = 60
