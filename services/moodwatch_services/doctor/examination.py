"""Which checks run, and in what order. A check is left out only if one that it rests on has failed."""

from collections.abc import Generator, Iterator
from functools import partial
from pathlib import Path

from moodwatch.errors import require_extra
from moodwatch_services.doctor import models, paging, store, workers
from moodwatch_services.doctor.environment import check_listener, check_names, read_settings
from moodwatch_services.doctor.findings import Check, Finding, findings_of, ok, skipped
from moodwatch_services.settings import ServerSettings

Report = Generator[tuple[str, Finding], None, bool]
_LOADING_S = 300  # a first import of torch, on a cold disk
_BROKER_REMEDY = "Put that right on the cluster, or check the MOODWATCH_KAFKA_* settings."
_POSTGRES_REMEDY = "Check that PostgreSQL runs, and the host, user and password in MOODWATCH_DATABASE_URL."
_SQLITE_REMEDY = "Check --data or MOODWATCH_DATA. `moodwatch init` makes a new store."
_BUNDLE_REMEDY = "Name a whole bundle that this release has trained, or unset the variable."


def examine(data: Path | None, model: Path | None, patience_s: float) -> Iterator[tuple[str, Finding]]:
    """Yields each finding with its subject. `patience_s` is the longest wait for any one answer."""
    settings, invalid = read_settings(data=data, model=model)
    problems = [*check_names(), *dict.fromkeys(invalid.values())]
    yield from (("settings", finding) for finding in problems or [ok("every variable is known and valid")])
    yield from _run(Check("http", partial(check_listener, settings), "Put that setting right.", patience_s))

    if settings.kafka_brokers is None:
        yield "broker", skipped("MOODWATCH_KAFKA_BROKERS is not set, and an embedded system needs none")
    elif any(name.startswith("kafka_") for name in invalid):
        # With the defaults in their place, a password might travel without TLS.
        yield "broker", skipped("its settings are not valid")
    else:
        yield from _run(
            Check("broker", partial(_check_broker, settings, patience_s), _BROKER_REMEDY, 3 * patience_s)
        )

    def on_store(subject: str, check: store.StoreCheck) -> Report:
        remedy = _POSTGRES_REMEDY if settings.database_url else _SQLITE_REMEDY
        return _run(Check(subject, partial(store.read_with, settings, check), remedy, patience_s))

    if is_readable := (yield from on_store("store", store.check_opens)):
        yield from on_store("store", store.check_writable)
        yield from on_store("store", store.check_disk)
        yield from on_store("workers", workers.check)
        yield from on_store("paging", paging.check)
    else:
        yield from ((subject, skipped("the store cannot be read")) for subject in ("workers", "paging"))

    for check in models.bundle_checks(settings, is_readable):
        yield from _run(Check("bundle", check, _BUNDLE_REMEDY, _LOADING_S))
    yield from _run(Check("gpu", models.check_gpu, models.GPU_REMEDY, _LOADING_S))


def _run(check: Check) -> Report:
    """Returns whether it passed."""
    has_passed = True
    for finding in findings_of(check):
        has_passed &= finding.level != "failed"
        yield check.subject, finding
    return has_passed


def _check_broker(settings: ServerSettings, patience_s: float) -> Iterator[Finding]:
    require_extra("deployed")
    from moodwatch_services.doctor import broker

    return broker.check(settings, patience_s)
