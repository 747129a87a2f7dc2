"""The tables. Times are microseconds since 1970 in UTC. A change needs a migration."""

from typing import Any

from sqlalchemy import (
    JSON,
    REAL,
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    literal_column,
)

from moodwatch.epochs import FEATURES

metadata = MetaData()


def key(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def unindexed(text: ColumnElement[Any]) -> ColumnElement[Any]:
    """The same value. SQLite has no statistics, and would else prefer this column's index to a better one."""
    return text.concat(literal_column("''"))


def required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


estimates = Table(
    "estimates",
    metadata,
    key("patient_id", Text),
    key("kind", Text),
    key("time_us", BigInteger),
    required("model", Text),
    required("trained_on_simulated", Boolean),
    required("details", JSON),
)
due_estimates = Table(
    "due_estimates", metadata, key("kind", Text), key("due_us", BigInteger), key("patient_id", Text)
)
bundle_files = Table(
    "bundle_files", metadata, key("scorer", Text), key("name", Text), required("content", LargeBinary)
)
model_switches = Table(
    "model_switches",
    metadata,
    key("time_us", BigInteger),
    required("scorer", Text),
    required("by_setting", Boolean),  # and not by command
    Column("threshold", Double),  # NULL for the model's own
)
chunks = Table(
    "chunks",
    metadata,
    key("patient_id", Text),
    key("start_us", BigInteger),
    key("digest", BigInteger),
    required("end_us", BigInteger),
    required("known_at_us", BigInteger),
    required("samples", LargeBinary),
)
epochs = Table(
    "epochs",
    metadata,
    key("patient_id", Text),
    key("start_us", BigInteger),
    key("known_at_us", BigInteger),
    *(Column(name, REAL) for name in FEATURES),
    sqlite_with_rowid=False,
)
records = Table(
    "records",
    metadata,
    key("patient_id", Text),
    key("known_at_us", BigInteger),
    key("digest", BigInteger),
    required("type", Text),
    required("body", JSON),
)
scores = Table(
    "scores",
    metadata,
    key("patient_id", Text),
    key("time_us", BigInteger),
    required("status", Text),
    Column("onset_risk", Double),
    required("body", JSON),
)
# Scores that a wrong clock issued before their time.
withdrawn_scores = Table(
    "withdrawn_scores",
    metadata,
    key("patient_id", Text),
    key("time_us", BigInteger),
    key("withdrawn_us", BigInteger),
    required("body", JSON),
)

alerts = Table(
    "alerts",
    metadata,
    key("patient_id", Text),
    key("alert_id", Text),
    required("time_us", BigInteger),
    required("kind", Text),
    required("body", JSON),
    Column("need", Integer),  # its place in a worklist, below 0 for an emergency; NULL once resolved
    Column("waited_us", BigInteger),  # for a clinician's first answer
    Column("unconfirmed", Boolean),  # a model's onset alert that no onset has followed
    Index("alerts_by_need", "need", "time_us", "patient_id", "kind"),
    Index("alerts_by_kind", "kind", "unconfirmed", "time_us", "waited_us", "patient_id"),
)
FIRST_NEED = -2
ALERT_IS_OPEN = alerts.c.need >= FIRST_NEED  # a range, so that the index serves it
rejected = Table(
    "rejected",
    metadata,
    key("rejection_id", Text),
    required("time_us", BigInteger),
    required("topic", Text),
    Column("patient_id", Text),
    required("reason", Text),
    required("payload", LargeBinary),
)
erasures = Table("erasures", metadata, key("patient_sha256", Text), required("erased_us", BigInteger))

# The rest is the stages' own bookkeeping.
first_inputs = Table(
    "first_inputs",
    metadata,
    key("patient_id", Text),
    key("type", Text),
    required("known_at_us", BigInteger),
)
# How often each UTC day's epochs have been written. Whatever changes `epochs` must add to it.
epoch_writes = Table(
    "epoch_writes",
    metadata,
    key("patient_id", Text),
    key("midnight_us", BigInteger),
    required("writes", BigInteger),
    sqlite_with_rowid=False,
)
# The wristband's finished days. Any row can be deleted, and is then measured again.
measured_days = Table(
    "measured_days",
    metadata,
    key("patient_id", Text),
    key("day", Integer),  # the local date's ordinal
    required("measured_us", BigInteger),  # the scoring time from which it holds
    required("inputs", BigInteger),  # a digest of the code, the zone and the `epoch_writes` in reach
    required("body", LargeBinary),
    sqlite_with_rowid=False,
)
due_epochs = Table(
    "due_epochs",
    metadata,
    key("partition", Integer),
    key("due_us", BigInteger),
    key("patient_id", Text),
    key("start_us", BigInteger),
)
wakeups = Table(
    "wakeups",
    metadata,
    key("patient_id", Text),
    key("due_us", BigInteger),
    key("cause", Text),
    required("shard", Integer),
    Column("held_until_us", BigInteger),  # the patient is passed over until then
    Index("wakeups_by_time", "due_us"),
)
stage_states = Table(
    "stage_states",
    metadata,
    key("patient_id", Text),
    key("stage", Text),
    required("body", JSON),
)
progress = Table(
    "progress",
    metadata,
    key("topic", Text),
    key("partition", Integer),
    required("next_offset", BigInteger),
    required("through_us", BigInteger),
)
# Stretches of time in which nothing ran: outages, or steps of the clock that looked like them.
time_jumps = Table("time_jumps", metadata, key("from_us", BigInteger), required("to_us", BigInteger))

outbox = Table(
    "outbox",
    metadata,
    Column("position", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    required("topic", Text),
    required("partition", Integer),
    required("patient_id", Text),
    required("payload", LargeBinary),
)


snapshots = Table(
    "snapshots",
    metadata,
    key("patient_id", Text),
    required("time_us", BigInteger),
    required("simulated", Boolean),
    required("week_means", JSON),
    required("body", JSON),
)

suppressions = Table(
    "suppressions",
    metadata,
    key("patient_id", Text),
    key("time_us", BigInteger),
    key("kind", Text),
    required("cause", Text),
    Column("onset_risk", Double),
)
onsets = Table(
    "onsets",
    metadata,
    key("patient_id", Text),
    key("episode_id", Text),
    required("onset_us", BigInteger),
    required("polarity", Text),
    required("monitored", Boolean),
    Column("alert_id", Text),
    Column("lead_time_days", Double),
)
# Each patient's latest score, and a running total that would take seconds to add up from `scores`.
standings = Table(
    "standings",
    metadata,
    key("patient_id", Text),
    required("time_us", BigInteger),
    required("status", Text),
    Column("onset_risk", Double),
    required("risk_scale", Text),
    Column("polarity", Text),
    required("well_us", BigInteger),
)


teams = Table("teams", metadata, key("name", Text), required("body", JSON))
patient_teams = Table(
    "patient_teams",
    metadata,
    key("patient_id", Text),
    required("team", Text),
    Index("patient_teams_by_team", "team"),
)
pseudonyms = Table(
    "pseudonyms",
    metadata,
    key("patient_id", Text),
    required("pseudonym", Text),
    Index("pseudonyms_by_name", "pseudonym", unique=True),
)
routes = Table(
    "routes",
    metadata,
    key("name", Text),
    required("body", JSON),
    required("failures", Integer),  # in a row
    required("not_before_us", BigInteger),
    required("paced_us", BigInteger),  # how far ahead its rate limit is spent
    Column("last_sent_us", BigInteger),
    Column("error", Text),
    Column("answer_error", Text),  # why PagerDuty's last word on a page could not be used
)
# The pager's agenda: a row for each alert that may page.
escalations = Table(
    "escalations",
    metadata,
    key("patient_id", Text),
    key("alert_id", Text),
    required("reference", Text),
    Column("due_us", BigInteger),  # when the pager must look at it again
    required("unrouted", Boolean),
    required("unreached", Boolean),
    required("rerouted", Boolean),  # teams, routes or accounts have changed since the pager looked
    Index("escalations_by_time", "due_us"),
    Index("escalations_by_reference", "reference", unique=True),
)
deliveries = Table(
    "deliveries",
    metadata,
    key("patient_id", Text),
    key("alert_id", Text),
    key("route", Text),
    key("round", Integer),
    key("event", Text),
    Column("member", Text),
    required("state", Text),
    required("attempts", Integer),
    required("queued_us", BigInteger),
    required("due_us", BigInteger),
    Column("sent_us", BigInteger),
    Column("error", Text),
    Column("audience", Text),  # NULL for the health record
    Column("team", Text),
    Index("deliveries_by_state", "state", "route", "due_us"),
)


accounts = Table(
    "accounts",
    metadata,
    key("name", Text),
    Column("password_hash", Text),  # NULL until one is set
    required("coordinator", Boolean),
    required("disabled", Boolean),
)
sessions = Table(
    "sessions",
    metadata,
    key("token_sha256", Text),
    required("name", Text),
    required("started_us", BigInteger),
    required("active_us", BigInteger),
)
sign_in_links = Table(
    "sign_in_links",
    metadata,
    key("name", Text),
    required("token_sha256", Text),
    required("expires_us", BigInteger),
)
sign_in_attempts = Table(
    "sign_in_attempts",
    metadata,
    key("subject_sha256", Text),
    required("since_us", BigInteger),
    required("attempts", Integer),
)
# A patient is named by the mark that erasure leaves, so the log outlives them without holding their id.
audit_log = Table(
    "audit_log",
    metadata,
    Column("position", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    required("time_us", BigInteger),
    required("account", Text),
    required("address", Text),
    required("action", Text),
    Column("patient_sha256", Text),
    Index("audit_log_by_time", "time_us"),
    Index("audit_log_by_patient", "patient_sha256"),
)


gateways = Table(
    "gateways",
    metadata,
    key("name", Text),
    Column("token_sha256", Text, unique=True),  # NULL once revoked
    required("clinical", Boolean),
)
gateway_patients = Table("gateway_patients", metadata, key("name", Text), key("patient_id", Text))
