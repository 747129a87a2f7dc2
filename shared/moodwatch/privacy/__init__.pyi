from .events import deidentified as deidentified, deidentified_payload as deidentified_payload
from .lexicon import key_of as key_of
from .mentions import names_in as names_in
from .redaction import redact as redact
from .words import kind_of as kind_of
