"""What Prometheus may know. No label names a patient."""

from collections.abc import Callable, Iterable, Iterator

from prometheus_client import Counter, Histogram, Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError

from moodwatch.events import INPUT_TOPICS, Alert, EpochBlock, Rejection, Score
from moodwatch.pipeline import Rules
from moodwatch.store import count_open_failures, read_health, reading
from moodwatch.store.care import ChannelHealth, channel_health, unreached_alerts, unrouted_alerts
from moodwatch.store.data import Output
from moodwatch.times import SECOND_US, wall_clock_us

RECORDS = Counter("moodwatch_records", "Records read from Kafka.", ["topic"])
REJECTIONS = Counter("moodwatch_rejections", "Records set aside.")
LOST_RECORDS = Counter(
    "moodwatch_lost_records", "Records that Kafka dropped before they were read.", ["topic"]
)
SCORES = Counter("moodwatch_scores", "Scores issued.", ["status"])
ALERTS = Counter("moodwatch_alerts", "Alerts raised or revised.", ["kind"])
EPOCH_LATENCY = Histogram(
    "moodwatch_epoch_latency_seconds",
    "From an epoch's falling due to its being stored.",
    buckets=(2, 5, 10, 20, 30, 45, 60, 120, 300, 900),
)


def count_work(topic: str, records: int, outputs: Iterable[Output], rules: Rules) -> None:
    if records:
        RECORDS.labels(topic).inc(records)
    now_us = wall_clock_us()
    for output in outputs:
        if isinstance(output, Rejection):
            REJECTIONS.inc()
        elif isinstance(output, Score):
            SCORES.labels(output.status).inc()
        elif isinstance(output, Alert):
            ALERTS.labels(output.kind).inc()
        elif isinstance(output, EpochBlock) and rules.mode == "live":
            for known_at_us in output.unpack()[1].tolist():
                EPOCH_LATENCY.observe((now_us - known_at_us) / SECOND_US)


class StoreCollector(Collector):
    """Read from the store at each scrape, so that any live process reports on the dead ones too."""

    def __init__(self, store: Engine) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        try:
            with reading(self._store) as db:
                health, channels, unrouted = read_health(db), channel_health(db), unrouted_alerts(db)
                failures = count_open_failures(db)
                unreached = unreached_alerts(db)
        except DBAPIError:
            health = None
        yield GaugeMetricFamily("moodwatch_store_up", "Whether the store answers.", int(health is not None))
        if health is None:
            return
        now_us = wall_clock_us()

        def age_s(time_us: int | None) -> float:
            return 0 if time_us is None else max(now_us - time_us, 0) / SECOND_US

        lag = GaugeMetricFamily(
            "moodwatch_lag_seconds", "How far the slowest partition trails.", labels=["topic"]
        )
        # A role that never started trails for ever. The embedded runner has only the scorer's clock.
        for topic in (*INPUT_TOPICS, "scores") if self._store.name == "postgresql" else ():
            lag.add_metric([topic], age_s(health.through_us.get(topic, 0)))
        lag.add_metric(["clock"], age_s(health.through_us.get("clock", 0)))
        yield lag

        faults = GaugeMetricFamily(
            "moodwatch_open_faults", "Open alerts about moodwatch's own failures.", labels=["cause"]
        )
        for cause, count in failures.items():
            faults.add_metric([cause], count)
        yield faults
        by_route: dict[tuple[str, str], Callable[[ChannelHealth], float]] = {
            ("route_down", "Whether a route keeps failing."): lambda c: c.is_down,
            ("route_refused", "Messages that a route has refused."): lambda c: c.refused,
            ("route_answers_lost", "Whether PagerDuty's answers are lost."): lambda c: bool(c.answer_error),
            ("route_wait_seconds", "How long a route's oldest page has waited."): lambda c: age_s(
                c.oldest_waiting_us
            ),
        }
        for (name, meaning), value_of in by_route.items():
            family = GaugeMetricFamily(f"moodwatch_{name}", meaning, labels=["route", "channel"])
            for channel in channels:
                family.add_metric([channel.route, channel.channel], float(value_of(channel)))
            yield family
        undelivered = health.unsent_outputs.get("scores", 0) + sum(c.waiting + c.refused for c in channels)
        pager_wait_s = max(age_s(health.oldest_due_escalation_us), age_s(health.through_us.get("pager")))
        for name, meaning, value in (
            ("rejected_records", "Records that wait for an operator.", health.rejected_records),
            ("undelivered_alerts", "Messages that have not reached their topic or route.", undelivered),
            ("unrouted_alerts", "Open onset alerts with no route to anybody.", unrouted),
            ("unreached_alerts", "Unanswered alerts whose pages have reached nobody responsible.", unreached),
            ("epoch_wait_seconds", "How overdue the oldest epoch is.", age_s(health.oldest_due_epoch_us)),
            ("score_wait_seconds", "How overdue the oldest score is.", age_s(health.oldest_due_score_us)),
            ("pager_wait_seconds", "How overdue the pager's work is.", pager_wait_s),
        ):
            yield GaugeMetricFamily(f"moodwatch_{name}", meaning, value)
