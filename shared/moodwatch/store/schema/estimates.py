"""What the side models make of a patient, and the estimates still to be made."""

from sqlalchemy import JSON, BigInteger, Boolean, Table, Text

from moodwatch.store.schema.base import key, metadata, required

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
