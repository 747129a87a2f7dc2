from .actions import (
    LONGEST_SNOOZE as LONGEST_SNOOZE,
    Action as Action,
    ActionDue as ActionDue,
    Departure as Departure,
    PolicyInput as PolicyInput,
)
from .admissions import (
    HRV_SUMMARIES as HRV_SUMMARIES,
    MAX_DIAGNOSES as MAX_DIAGNOSES,
    Admission as Admission,
    Diagnosis as Diagnosis,
)
from .base import (
    Event as Event,
    Model as Model,
    MoodState as MoodState,
    Name as Name,
    Polarity as Polarity,
    Preference as Preference,
    Time as Time,
    ZoneName as ZoneName,
    is_name as is_name,
)
from .control import Rejection as Rejection, Tick as Tick
from .known import Input as Input, Known as Known
from .records import (
    MAX_NOTE_CHARACTERS as MAX_NOTE_CHARACTERS,
    OPEN_EPISODE_US as OPEN_EPISODE_US,
    OTHER_DRUG_CLASS as OTHER_DRUG_CLASS,
    SELF_REPORT_ITEMS as SELF_REPORT_ITEMS,
    Assessment as Assessment,
    ClinicalEvent as ClinicalEvent,
    DailySummary as DailySummary,
    Enrollment as Enrollment,
    Episode as Episode,
    Medication as Medication,
    Note as Note,
    Profile as Profile,
    Record as Record,
    SelfReport as SelfReport,
    ZoneChange as ZoneChange,
    study_columns as study_columns,
)
from .results import (
    SYSTEM as SYSTEM,
    Alert as Alert,
    AlertKind as AlertKind,
    Comment as Comment,
    Direction as Direction,
    Ending as Ending,
    FaultCause as FaultCause,
    Gap as Gap,
    OnsetConfirmed as OnsetConfirmed,
    Outcome as Outcome,
    Reopening as Reopening,
    Score as Score,
    Step as Step,
    SystemFault as SystemFault,
)
from .sensors import (
    MAX_CHUNK_BYTES as MAX_CHUNK_BYTES,
    MAX_CHUNK_SPAN_US as MAX_CHUNK_SPAN_US,
    Chunk as Chunk,
    EpochBlock as EpochBlock,
    Samples as Samples,
)
from .topics import (
    INPUT_TOPICS as INPUT_TOPICS,
    TOPICS as TOPICS,
    Topic as Topic,
    input_topic_of as input_topic_of,
    topic_of as topic_of,
)
from .wire import (
    Message as Message,
    UnreadableMessageError as UnreadableMessageError,
    decode as decode,
    encode as encode,
    patient_named_in as patient_named_in,
    to_message as to_message,
    unpack as unpack,
)
