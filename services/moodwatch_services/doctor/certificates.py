"""How long a certificate has left."""

from datetime import UTC, datetime, timedelta

from cryptography.x509 import Certificate

from moodwatch_services.doctor.findings import Finding, failed, ok, warning

_NOTICE = timedelta(days=21)  # Let's Encrypt renews a 90-day certificate at 30


def expiry_of(certificate: Certificate, whose: str, remedy: str) -> Finding:
    now, end = datetime.now(UTC), certificate.not_valid_after_utc
    if now < certificate.not_valid_before_utc:
        return failed(f"{whose} is not valid yet", "Check this machine's clock.")
    if end < now:
        return failed(f"{whose} expired on {end:%F}", remedy)
    if end < now + _NOTICE:
        return warning(f"{whose} expires on {end:%F}", remedy)
    return ok(f"{whose} is valid until {end:%F}")
