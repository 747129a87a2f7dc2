"""Finds a CSV file's header, and matches its labels to the columns that are wanted."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from io import StringIO
from itertools import islice, zip_longest
from pathlib import Path

from moodwatch.errors import InputError
from moodwatch.events import SCALES

MAX_ROWS_ABOVE_HEADER = 50
HEAD_CHARACTERS = 65_536
SEPARATORS = ",;\t|"
# Other names of rating scales, as `_key` leaves them. The QIDS has the same range and bands in each form.
_SCALE_NAMES = {
    **dict.fromkeys(("qidssr", "qidssr16", "qidsc", "qidsc16", "qids16"), "qids"),
    **dict.fromkeys(("hamd17", "hdrs", "hdrs17", "hrsd", "hrsd17"), "hamd"),
    **dict.fromkeys(("phq9q9", "phqitem9", "phq9question9"), "phq9item9"),
}


@contextmanager
def read_errors(path: Path) -> Iterator[None]:
    """Says in the user's terms why a file could not be read."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(path, "does not exist") from None
    except IsADirectoryError:
        raise InputError(path, "is a folder, not a file") from None
    except OSError as error:
        raise InputError(path, f"cannot be read: {error.strerror or error}") from None
    except UnicodeDecodeError:
        raise not_utf8(path) from None


def not_utf8(path: Path) -> InputError:
    return InputError(path, "is not UTF-8 text; save it as 'CSV UTF-8'")


def too_many_cells(path: Path, row: int, separator: str) -> InputError:
    fix = f"put quotes around any cell that holds {separator!r}"
    return InputError(path, f"row {row}: has more cells than the header; {fix}")


def find_header(path: Path, required: Sequence[str]) -> tuple[str, int, list[str]]:
    """The separator, the number of rows above the header, and the header."""
    with read_errors(path), path.open(encoding="utf-8-sig", newline="") as file:
        head = file.read(HEAD_CHARACTERS)
    readers = [
        csv.reader(StringIO(head, newline=""), delimiter=separator, skipinitialspace=True)
        for separator in SEPARATORS
    ]
    near_misses = []
    # The earliest row wins. Under the wrong separator, a later note can look like a header.
    for rows_above, rows in enumerate(islice(zip_longest(*readers), MAX_ROWS_ABOVE_HEADER + 1)):
        for separator, row in zip(SEPARATORS, rows, strict=True):
            labels = [label.strip() for label in row or ()]
            if not (lacking := lacking_columns(labels, required)):
                return separator, rows_above, labels
            if any(labels):
                near_misses.append(lacking)
    if not near_misses:
        raise InputError(path, "is empty")
    raise no_such_column(path, min(near_misses, key=len), required)


def lacking_columns(labels: Sequence[str], required: Sequence[str]) -> list[str]:
    keys = set(map(_key, labels))
    return [name for name in required if _key(name) not in keys]


def no_such_column(path: object, lacking: Sequence[str], required: Sequence[str]) -> InputError:
    needs = f"; it needs {', '.join(required)}" if len(required) > 1 else ""
    return InputError(path, f"has no column named {' or '.join(lacking)}{needs}")


def match_columns(
    path: object, labels: Mapping[int, str], wanted: Sequence[str]
) -> tuple[dict[int, str], list[str]]:
    """The wanted name of each column that has one, by position, and a notice for each of the others."""
    names: dict[int, str] = {}
    notices = []
    for position, label in labels.items():
        name = name_meant(label, wanted)
        if name is None:
            shown = repr(label) if label else f"{position + 1}, which has no name,"
            notices.append(f"{path}: column {shown} is ignored{did_you_mean(label, wanted)}")
        elif name in names.values():
            raise InputError(path, f"has two columns named {name}")
        else:
            names[position] = name
    return names, notices


def name_meant(label: str, names: Sequence[str]) -> str | None:
    """Whatever the label's case, spaces and punctuation, or by another name of the same rating scale."""
    by_key = {_key(name): name for name in names}
    key = _key(label)
    scale = re.sub(r"(total)?(score)?$", "", key, count=1)
    is_scale = scale in SCALES or scale in _SCALE_NAMES
    return by_key.get(key) or (by_key.get(_SCALE_NAMES.get(scale, scale)) if is_scale else None)


def did_you_mean(word: str, known: Sequence[str]) -> str:
    """The end of a message about a `word` that is not known."""
    close = get_close_matches(word.lower(), known, n=1, cutoff=0.7)
    return f"; did you mean {close[0]!r}?" if close else ""


def plain(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).lower()


def _key(label: str) -> str:
    return re.sub(rf"[^\w{SEPARATORS}]|_", "", plain(label))
