"""Whether the gateway and the console could be served. Their port is not touched."""

from collections.abc import Iterator

from cryptography.x509 import load_pem_x509_certificates

from moodwatch_services.doctor.certificates import expiry_of
from moodwatch_services.doctor.findings import Finding, ok
from moodwatch_services.listening import own_address, tls_context
from moodwatch_services.settings import HttpSettings


def check(settings: HttpSettings) -> Iterator[Finding]:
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
