"""What a node stands for: a category of ICD-10 or ICD-9, or a group of codes that the user names."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from moodwatch.icd import SYSTEM_NAMES, System, category_of, chapter_of, icd10_title
from moodwatch.io import merge_repeats, read_codes, read_table

# ICD-9 scatters what ICD-10 has in F30 to F39.
_MOOD_CODES: dict[System, tuple[str, ...]] = {
    "icd10": ("F3",),
    "icd9": ("296", "298.0", "300.4", "301.1", "311"),
}


class Code(NamedTuple):
    system: Literal[System, "group"]
    name: str

    @property
    def chapter(self) -> str | None:
        return None if self.system == "group" else chapter_of(self.name, self.system)

    @property
    def title(self) -> str:
        """ICD-9 has no titles here, so its chapter stands in."""
        if self.system == "group":
            return self.name
        title = icd10_title(self.name) if self.system == "icd10" else None
        return title or f"{self.chapter} ({SYSTEM_NAMES[self.system]} chapter)"


def node_of(system: System, code: str, groups: Mapping[str, str]) -> Code:
    group = group_of(system, code, groups)
    return Code("group", group) if group else Code(system, category_of(code))


def group_of(system: str, code: str, groups: Mapping[str, str]) -> str | None:
    """The group of the longest listed code that this one begins with."""
    beginnings = (f"{system}:{code[:length]}" for length in range(len(code), 2, -1))
    return next((groups[key] for key in beginnings if key in groups), None)


def is_mood_code(system: System, code: str) -> bool:
    return code.startswith(_MOOD_CODES[system])


def labels_of(codes: Sequence[Code]) -> list[str]:
    """Each code's name, with its system where another has the same."""
    uses = Counter(code.name for code in codes)
    return [code.name if uses[code.name] == 1 else f"{code.name} ({code.system})" for code in codes]


def read_groups(path: Path) -> dict[str, str]:
    """From a CSV file with the columns code, system and group."""
    table = read_table(path, ("code", "system", "group"))
    table.refuse((table.cells["group"] == "").to_numpy(bool), "group", "is missing")
    rows = {**read_codes(table), "group": table.cells["group"].to_numpy(object)}
    rows = merge_repeats(path, rows, ("system", "code"), table.cells.index.to_numpy())
    return dict(zip(rows["system"] + ":" + rows["code"], rows["group"], strict=True))
