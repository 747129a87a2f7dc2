"""The limit on guessing passwords. It is counted in the store, so that it holds across processes."""

from sqlalchemy import Connection, delete, text, update

from moodwatch.store.access.gateways import hash_token
from moodwatch.store.schema.console import sign_in_attempts
from moodwatch.times import MINUTE_US

WINDOW_US = 15 * MINUTE_US
ATTEMPTS_PER_NAME = 5
ATTEMPTS_PER_ADDRESS = 100  # a whole hospital may share one

_COUNT = text(
    "INSERT INTO sign_in_attempts VALUES (:subject, :now_us, 1) ON CONFLICT (subject_sha256)"
    " DO UPDATE SET attempts = sign_in_attempts.attempts + 1 RETURNING since_us, attempts"
)


def spend_attempt(db: Connection, name: str, address: str | None, now_us: int) -> int:
    """How long to wait in microseconds, or 0. Called before the check, so that parallel guesses count."""
    db.execute(delete(sign_in_attempts).where(sign_in_attempts.c.since_us <= now_us - WINDOW_US))
    limits = [(_subject("address", address), ATTEMPTS_PER_ADDRESS)] if address else []
    for subject, limit in [*limits, (_subject("name", name), ATTEMPTS_PER_NAME)]:
        since_us, attempts = db.execute(_COUNT, {"subject": subject, "now_us": now_us}).one()
        if attempts > limit:
            return int(since_us + WINDOW_US - now_us)
    return 0


def forgive_attempts(db: Connection, name: str, address: str | None = None) -> None:
    """The name starts afresh. The address gets back only this attempt, or an insider could guess on."""
    if address:
        refund = update(sign_in_attempts).values(attempts=sign_in_attempts.c.attempts - 1)
        db.execute(refund.filter_by(subject_sha256=_subject("address", address)))
    db.execute(delete(sign_in_attempts).filter_by(subject_sha256=_subject("name", name)))


def _subject(kind: str, value: str) -> str:
    # People sometimes type their password where the name goes.
    return hash_token(f"{kind}\n{value}")
