"""What became of scores and alerts, and who is told of them."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Index, Integer, Table, Text

from moodwatch.store.schema.base import key, metadata, required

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
