from . import schema as schema
from .database import (
    SQLITE_FILE as SQLITE_FILE,
    Row as Row,
    explaining_errors as explaining_errors,
    open_embedded as open_embedded,
    open_postgres as open_postgres,
    open_scratch as open_scratch,
    peek_embedded as peek_embedded,
    peek_postgres as peek_postgres,
    reading as reading,
)
from .erasure import (
    erase_and_scrub as erase_and_scrub,
    erased_among as erased_among,
    hold_off_erasure as hold_off_erasure,
    holds_patient as holds_patient,
    refuse_erased as refuse_erased,
)
from .health import (
    count_open_failures as count_open_failures,
    oldest_due_score_us as oldest_due_score_us,
    read_health as read_health,
)
from .schema import (
    metadata as metadata,
    patient_teams as patient_teams,
    progress as progress,
    wakeups as wakeups,
)
