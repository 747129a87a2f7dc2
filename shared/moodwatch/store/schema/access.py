"""Who may use the console and the gateway, and what they did there."""

from sqlalchemy import BigInteger, Boolean, Column, Index, Integer, Table, Text

from moodwatch.store.schema.base import key, metadata, required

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
