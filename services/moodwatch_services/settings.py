"""All that `moodwatch serve` is told, beyond what the stages need. See docs/reference/settings.md."""

from typing import Annotated, Self

from pydantic import Field, FilePath, model_validator

from moodwatch_services.pager import PagerSettings
from moodwatch_streams.settings import FromEnvironment

Port = Annotated[int, Field(ge=1, le=65535)]


class HttpSettings(FromEnvironment):
    host: str = "127.0.0.1"
    port: Port = 8000
    tls_cert_file: FilePath | None = None
    tls_key_file: FilePath | None = None
    behind_tls_proxy: bool = False

    @model_validator(mode="after")
    def _key_has_a_certificate(self) -> Self:
        if self.tls_key_file and not self.tls_cert_file:
            raise ValueError("MOODWATCH_TLS_KEY_FILE needs MOODWATCH_TLS_CERT_FILE")
        return self

    @property
    def is_https(self) -> bool:
        return bool(self.tls_cert_file or self.behind_tls_proxy)

    @property
    def own_url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.tls_cert_file else 'http'}://{host}:{self.port}"


class ServerSettings(PagerSettings, HttpSettings):
    requests_per_s: Annotated[float, Field(gt=0)] = 500
    metrics_host: str = "127.0.0.1"
    metrics_port: Port | None = None

    @model_validator(mode="after")
    def _links_lead_here(self) -> Self:
        self.console_url = self.console_url or self.own_url
        return self
