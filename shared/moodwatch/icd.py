"""Diagnosis codes. ICD-9 and ICD-10 are kept apart, because both have codes that begin with E and V."""

import re
from bisect import bisect_right
from typing import Literal

System = Literal["icd10", "icd9"]
SYSTEM_NAMES: dict[System, str] = {"icd10": "ICD-10", "icd9": "ICD-9"}

# The category, and then its subdivision. A spreadsheet may have turned the dot into a decimal comma.
_SHAPES: dict[System, re.Pattern[str]] = {
    "icd10": re.compile(r"([A-Z][0-9][0-9A-Z]|QA[0-9])[.,]?([0-9A-Z]{0,4})"),
    "icd9": re.compile(
        r"(E0[0-2][0-9]|E030|E[89][0-9]{2}|V[0-9]{2}|[0-9]{3}|[0-9]{1,2}(?![0-9]))[.,]?([0-9]{0,2})"
    ),
}
_MARKS = " -+*!†"  # dagger, asterisk and the like say how a code is used, not which code it is

# Each chapter, under its first category.
_CHAPTERS: dict[System, dict[str, str]] = {
    "icd10": {
        **{"A00": "infections", "C00": "neoplasms", "D50": "blood", "E00": "endocrine and metabolic"},
        **{"F00": "mental", "G00": "nervous system", "H00": "eye", "H60": "ear", "I00": "circulatory"},
        **{"J00": "respiratory", "K00": "digestive", "L00": "skin", "M00": "musculoskeletal"},
        **{"N00": "genitourinary", "O00": "pregnancy", "P00": "perinatal", "Q00": "congenital"},
        **{"R00": "symptoms", "S00": "injury and poisoning", "U00": "special purposes"},
        **{"V00": "external causes", "Z00": "contact with services"},
    },
    "icd9": {
        **{"000": "infections", "140": "neoplasms", "240": "endocrine and metabolic", "280": "blood"},
        **{"290": "mental", "320": "nervous system", "390": "circulatory", "460": "respiratory"},
        **{"520": "digestive", "580": "genitourinary", "630": "pregnancy", "680": "skin"},
        **{"710": "musculoskeletal", "740": "congenital", "760": "perinatal", "780": "symptoms"},
        **{"800": "injury and poisoning", "E000": "external causes", "V00": "contact with services"},
    },
}


def dotted(code: str, system: System) -> str:
    """The code in its usual form: `f319` is F31.9, and ICD-9's `38.9` is 038.9.

    Raises ValueError with the rest of a sentence that begins with the code.
    """
    found = _SHAPES[system].fullmatch(code.upper().strip(_MARKS))
    if found is None:
        raise ValueError(f"is not an {SYSTEM_NAMES[system]} code")
    return f"{found[1].zfill(3)}.{found[2]}".rstrip(".")


def category_of(dotted_code: str) -> str:
    """Three characters, or four for ICD-9's external causes, whose E is not counted."""
    return dotted_code.partition(".")[0]


def chapter_of(code: str, system: System) -> str:
    starts = list(_CHAPTERS[system])
    return _CHAPTERS[system][starts[bisect_right(starts, code) - 1]]


def icd10_title(code: str) -> str | None:
    """The WHO's title, or else that of the US clinical modification, which takes two seconds to load."""
    import simple_icd_10

    if simple_icd_10.is_valid_item(code):
        return str(simple_icd_10.get_description(code))

    import simple_icd_10_cm

    return str(simple_icd_10_cm.get_description(code)) if simple_icd_10_cm.is_valid_item(code) else None
