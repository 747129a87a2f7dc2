from .admission_versions import (
    DIAGNOSIS_COLUMNS as DIAGNOSIS_COLUMNS,
    DatedDiagnosis as DatedDiagnosis,
    as_known as as_known,
    diagnosis_rows as diagnosis_rows,
)
from .admissions import (
    ADMISSIONS_FILE as ADMISSIONS_FILE,
    DIAGNOSES_FILE as DIAGNOSES_FILE,
    read_codes as read_codes,
    read_labels as read_labels,
)
from .chunking import (
    chunks_of_recording as chunks_of_recording,
    cut_chunks as cut_chunks,
    recorded_chunks as recorded_chunks,
)
from .recordings import read_recording as read_recording, recordings_at as recordings_at
from .redacting import redact_table as redact_table
from .roster import Roster as Roster, loosely as loosely, read_patients as read_patients
from .source import MAX_DISORDER_US as MAX_DISORDER_US, Format as Format, Recording as Recording
from .spellings import NO_TIME_US as NO_TIME_US
from .spreadsheets import WriteRows as WriteRows, csv_table as csv_table
from .study import (
    Study as Study,
    StudySource as StudySource,
    as_study as as_study,
    per_patient as per_patient,
    read_study as read_study,
)
from .study_epochs import UTC_TIME as UTC_TIME, write_epochs_file as write_epochs_file
from .study_tables import (
    AS_RECEIVED as AS_RECEIVED,
    PATIENTS_FILE as PATIENTS_FILE,
    PROFILES_FILE as PROFILES_FILE,
    merge_repeats as merge_repeats,
    open_table as open_table,
    table_columns as table_columns,
)
from .tables import read_table as read_table
