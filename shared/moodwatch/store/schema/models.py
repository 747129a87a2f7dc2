"""The bundles that have scored patients, and from when."""

from sqlalchemy import BigInteger, Boolean, LargeBinary, Table, Text

from moodwatch.store.schema.base import key, metadata, required

bundle_files = Table(
    "bundle_files", metadata, key("scorer", Text), key("name", Text), required("content", LargeBinary)
)
model_switches = Table(
    "model_switches",
    metadata,
    key("time_us", BigInteger),
    required("scorer", Text),
    required("by_setting", Boolean),  # and not by command
)
