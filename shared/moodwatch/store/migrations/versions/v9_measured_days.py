"""The wristband's finished days, and the counts of writes that show when one is out of date.

Both start empty: only a change in a count matters, and a patient's next score keeps their days.
"""

from sqlalchemy import BigInteger, Integer, LargeBinary, Text

from moodwatch.store.migrations.building import create_table

revision = "9"
down_revision = "8"


def upgrade() -> None:
    create_table(
        "epoch_writes",
        {"patient_id": Text, "midnight_us": BigInteger},
        {"writes": BigInteger},
        sqlite_with_rowid=False,
    )
    create_table(
        "measured_days",
        {"patient_id": Text, "day": Integer},
        {"measured_us": BigInteger, "inputs": BigInteger, "body": LargeBinary},
        sqlite_with_rowid=False,
    )
