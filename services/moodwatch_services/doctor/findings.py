"""What a check says, and how one is run so that it can neither hang nor end the examination."""

from collections.abc import Callable, Iterable, Iterator
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Literal, NamedTuple

from moodwatch.errors import MoodwatchError

Level = Literal["ok", "warning", "failed", "skipped"]


class Finding(NamedTuple):
    level: Level
    text: str
    remedy: str = ""


class Check(NamedTuple):
    subject: str
    run: Callable[[], Iterable[Finding]]
    remedy: str  # for when it raises or hangs
    patience_s: float


def ok(text: str) -> Finding:
    return Finding("ok", text)


def warning(text: str, remedy: str) -> Finding:
    return Finding("warning", text, remedy)


def failed(text: str, remedy: str) -> Finding:
    return Finding("failed", text, remedy)


def skipped(text: str) -> Finding:
    return Finding("skipped", text)


def findings_of(check: Check) -> Iterator[Finding]:
    """In a thread that can be left behind, since a driver that waits on a socket cannot be interrupted."""
    found = SimpleQueue[Finding | None]()

    def work() -> None:
        try:
            for finding in check.run():
                found.put(finding)
        except Exception as error:
            # Any other error's message may quote a record or a secret.
            cause = error if isinstance(error, MoodwatchError) else f"broke off with {type(error).__name__}"
            found.put(failed(str(cause), check.remedy))
        found.put(None)

    Thread(target=work, daemon=True).start()
    try:
        yield from iter(lambda: found.get(timeout=check.patience_s), None)
    except Empty:
        yield failed(f"no answer within {check.patience_s:g} s", check.remedy)
