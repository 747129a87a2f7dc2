"""Notes, de-identified before they touch the disk."""

from collections.abc import Iterator

from more_itertools import sliced

from moodwatch.events import MAX_NOTE_CHARACTERS
from moodwatch.io.omop.cdm import NO_DATE, Cdm
from moodwatch.io.omop.ledger import Remark
from moodwatch.io.wall_clock import NO_TIME_US
from moodwatch.privacy import redact

_PART_CHARACTERS = MAX_NOTE_CHARACTERS - 1  # a spreadsheet's guard may add one


def read_notes(cdm: Cdm) -> Iterator[tuple[str, int, str, int]]:
    long_note = Remark(
        "note", "changed", f"over {MAX_NOTE_CHARACTERS:,} characters, so it is cut into several"
    )
    for block in cdm.blocks("note", ["person_id", "note_date", "note_text"], ["note_datetime"]):
        block = block.without(block["note_text"] == "", "no text")
        block = block.without(block.times_us("note")[0] == NO_TIME_US, NO_DATE)
        times_us, known_at_us = (own.tolist() for own in block.times_us("note"))
        for person, time_us, text, known_us in zip(
            block["person_id"], times_us, block["note_text"], known_at_us, strict=True
        ):
            text = redact(text.replace("\0", " ").replace("\r\n", "\n").replace("\r", "\n"))
            cdm.ledger.note(long_note, {"": int(len(text) > _PART_CHARACTERS)})
            for part in filter(None, map(str.strip, sliced(text, _PART_CHARACTERS))):
                yield person, time_us, part, known_us
