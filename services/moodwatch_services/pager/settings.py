"""The pager's settings. Its destinations are routes, which live in the store."""

from typing import Annotated

from pydantic import Field, SecretStr

from moodwatch_streams.settings import Settings


class PagerSettings(Settings):
    console_url: Annotated[str, Field(pattern=r"^(https?://[^\s?#]+)?$")] = ""
    page_timeout_s: Annotated[float, Field(gt=0, le=60)] = 15
    heartbeat_url: SecretStr | None = None
    heartbeat_every_s: Annotated[float, Field(gt=0)] = 60
