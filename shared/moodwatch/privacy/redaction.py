"""Replaces the identifiers in a note with marks such as [NAME]. Best-effort: it will miss some.

Those that have a shape are found here: contacts, dates, ages, addresses and numbers. Every repeat in their
patterns is bounded, or can begin only at the start of a word, so a search takes linear time.
"""

import re
from collections.abc import Callable, Iterable, Iterator

from moodwatch.privacy.people import find_people
from moodwatch.privacy.places import find_places
from moodwatch.privacy.terms import FUNCTION_WORDS
from moodwatch.privacy.words import Label, Span, marked, split_words

_MIN_ID_DIGITS = 5

_UNIT = (
    r"(?:[mµμunk]?g|mcg|mgs|meq|mmol|[mdµμ]l|cc|iu|units?|[cm]m|lbs?|pounds|k?cal|calories|steps|copies|cells"
    r"|hours?|hrs?|min(?:ute)?s?|ms(?:ec)?|days?|nights?|weeks?|wks?|months?|years?|yrs?|times|tab(?:let)?s?"
    r"|pills?|packs?|ppd|doses?|drinks?|bpm|mmhg|hz|c?gy|dollars|miles|feet|(?:milli|micro)?grams?)\b"
)
_NO_UNIT = rf"(?!\s?(?:%|{_UNIT}))"
_NUMBER_ENDS = rf"(?!\w|[./:-]\d){_NO_UNIT}"
_NUMBER_BEGINS = r"(?<![\w$€£])(?<!\d[./-])"

_LONG_MONTH = r"(?:january|february|april|june|july|august|september|october|november|december)"
_MONTH = rf"(?:{_LONG_MONTH}|march|may|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)(?![a-z])"
_DAY = r"(?:3[01]|[12]\d|0?[1-9])"
_MONTH_NUMBER = r"(?:1[0-2]|0?[1-9])"
_ORDINAL = r"(?:st|nd|rd|th)"
_SPELLED_DAY = (
    r"(?:(?:twenty|thirty)[ -])?(?:first|second|third|(?:four|fif|six|seven|eigh|nin|ten|eleven|twelf"
    r"|(?:thir|four|fif|six|seven|eigh|nine)teen|twentie|thirtie)th)\b"
)
_FULL_YEAR = r"(?:19|20)\d\d"
_YEAR = rf"(?:(?:,?\s{{0,2}}|\sof\s|[./-])(?:{_FULL_YEAR}|'\d\d)|[/-]\d\d)(?!\d){_NO_UNIT}"
_DATING = r"(?:on|since|until|till|dated?|dob|born|admitted|discharged|seen|due)"
_OVER_89 = (
    r"(?:9\d|1[01]\d|ninety(?:[ -](?:one|two|three|four|five|six|seven|eight|nine))?|(?:one|a)[ -]hundred)"
)

_ID_LABEL = (
    r"(?:mrn|ssn|nhs|npi|dea|vin|id|identifier|acct|account|policy|licen[cs]e|certificate|passport|serial|s/n"
    r"|plate|member|medicare|medicaid|insurance|record|chart|claim|ref|reference|number|zip|pager|ext)"
)
_PHONE_LABEL = r"(?:phone|tel|telephone|mobile|cell|fax|call|contact)"
_LABEL_ENDS = r"(?:[\s:#=.-]{0,4}(?:no|num|number|code|is|was|at|on)\b){0,3}[\s:#=.-]{0,4}?"
_STREET = r"(?:street|st|avenue|ave|road|rd|lane|boulevard|blvd)"
_CAPITAL_STREET = (
    r"(?:Drive|Dr|Court|Ct|Way|Place|Pl|Terrace|Circle|Close|Crescent|Square|Parkway|Highway|Ln)"
)
_NO_STREET_NAME = rf"(?!(?:{'|'.join(sorted(FUNCTION_WORDS))})\b|{_UNIT})"
_FLAT = r"(?:apt|apartment|suite|flat)\.?\s?#?\d{1,4}[a-z]?\b"

# Where a pattern has a group named `it`, only that is the identifier.
_PATTERNS: dict[Label, list[str]] = {
    "CONTACT": [
        r"(?<![\w.+'%-])[\w.+'%-]+@[\w-]+(?:\.[\w-]+)*",
        r"\b(?:https?://|www\.)[^\s<>\"]*[^\s<>\".,;:!?)]",
        r"(?<![\w.-])(?:[\w-]{1,63}\.){1,5}(?-i:com|org|net|edu|gov|io|uk)\b(?:/[\w/.=?&%-]*\w)?",
        r"(?<![\w@])@[a-z_][\w.]*\w",
        rf"{_NUMBER_BEGINS}(?:\d{{1,3}}\.){{3}}\d{{1,3}}{_NUMBER_ENDS}",
        r"\b(?:[0-9a-f]{1,4}::?){3,7}[0-9a-f]{1,4}\b",
        r"(?<![\w+])\+\d(?:[ .()-]{0,2}\d){7,14}",
        rf"{_NUMBER_BEGINS}(?:1[ .-])?(?:\(\d{{3}}\)[ -]?|\d{{3}}[ ./-])\d{{3}}[ .-]\d{{4}}(?!\d){_NO_UNIT}"
        r"(?:\s?(?:x|ext\.?)\s?\d{1,5})?",
        rf"{_NUMBER_BEGINS}\(?0(?=(?:[ )-]{{0,2}}\d){{9}})\d{{1,4}}\)?(?: \d{{2,8}}){{1,4}}{_NUMBER_ENDS}",
        rf"\b{_PHONE_LABEL}{_LABEL_ENDS}(?P<it>\(?\d(?:[ .()-]{{0,2}}\d){{6,14}}){_NUMBER_ENDS}",
    ],
    "DATE": [
        rf"{_NUMBER_BEGINS}{_FULL_YEAR}([./-]){_MONTH_NUMBER}\1{_DAY}(?:T[\d:.]{{4,15}}Z?)?(?!\d)",
        rf"(?<![\d$.])(?<!\d/){_DAY}([./-]){_DAY}\1(?:{_FULL_YEAR}|\d\d)(?!\d|/\d){_NO_UNIT}",
        rf"{_NUMBER_BEGINS}(?:{_MONTH_NUMBER}/{_FULL_YEAR}|0[1-9]/\d\d|{_DAY}/0[1-9]){_NUMBER_ENDS}",
        # Without such a word before it, 7/10 is a rating and 3/12 is three months.
        rf"\b{_DATING}:?\s(?P<it>{_MONTH_NUMBER}/{_DAY}|{_DAY}/{_MONTH_NUMBER}){_NUMBER_ENDS}(?!\s(?:of|a)\b)",
        rf"\b(?!(?-i:may|dec)\b){_MONTH}\.?[\s/-]{{0,2}}(?:the\s)?"
        rf"(?:{_DAY}{_ORDINAL}?(?:\s?-\s?{_DAY}{_ORDINAL}?)?(?!\w|[.:]\d){_NO_UNIT}|{_SPELLED_DAY})(?:{_YEAR})?",
        rf"\b{_MONTH}\.?(?:\s{_DAY}(?:{_ORDINAL}\b(?:{_YEAR})?|{_YEAR})|{_YEAR})",
        rf"(?<![\w.])(?:{_DAY}{_ORDINAL}?|{_SPELLED_DAY})(?:\sof\s|[\s./-]{{0,2}})"
        rf"(?:{_MONTH}\.?(?:{_YEAR}|\d\d\b)|(?!(?-i:may|dec)\b){_MONTH})",
        rf"\b(?:(?:last|next)\s)?(?:{_LONG_MONTH}|(?-i:March|Feb|Sept|Oct|Nov))\b",
        rf"\b(?:{_DATING}|in|of|last|next|early|late|mid|from|during)[\s-]"
        rf"(?P<it>{_MONTH}(?:\s{_DAY}{_NUMBER_ENDS})?)(?!\s(?:be|have|not)\b)",
        rf"\b(?:on|since|until)\sthe\s(?P<it>{_DAY}{_ORDINAL})(?=[.,;]|$|\s(?:at|and|for|of|to|with)\b)",
    ],
    "AGE": [
        rf"(?<![\w.])(?P<it>{_OVER_89})[\s-]{{0,2}}(?:(?:years?|yrs?|y)[\s.-]{{0,2}}(?:old|of\sage)|y[./]?o[mf]?)\b",
        rf"\b(?:aged?|turn(?:ed|s|ing)|(?:s?he|who)\sis)(?:\sof)?[\s:]{{1,3}}(?P<it>{_OVER_89})"
        rf"(?:(?=\syears)|{_NUMBER_ENDS})",
        rf"(?:^|\ba\s)(?P<it>{_OVER_89})\s?(?:[mf]|male|female)\b",
    ],
    "PLACE": [
        rf"{_NUMBER_BEGINS}\d{{1,5}}[a-z]?,?(?:\s{_NO_STREET_NAME}[\w']{{1,20}}\.?){{1,3}}"
        rf"\s(?:{_STREET}|(?-i:{_CAPITAL_STREET})(?!\.?\s(?-i:[A-Z][a-z])))\b(?!\s(?:elev|depr|seg|chang|drug))"
        r"(?:\.(?=,))?"
        rf"(?:\.?,?\s{_FLAT})?",
        rf"\b(?:{_FLAT}|p\.?\s?o\.?\sbox\s\d{{1,6}})",
        r"\b(?-i:[A-Z]{1,2}\d[A-Z\d]?\s\d[ABD-HJLNP-UW-Z]{2}|[A-Z]\d[A-Z]\s\d[A-Z]\d)\b",
    ],
    "ID": [
        rf"\b{_ID_LABEL}(?![a-z]){_LABEL_ENDS}"
        rf"(?P<it>#?(?:(?-i:[A-Z]{{2,3}})\s)?(?=[a-z-]{{0,12}}\d)(?!{_FULL_YEAR}\b(?!-))[a-z\d][a-z\d-]{{1,40}}[a-z\d]"
        rf"(?:[ ./]\d{{2,8}}\b){{0,4}})(?![\w-])(?<!-old){_NO_UNIT}",
        rf"#\s?\d{{4,}}{_NUMBER_ENDS}",
        rf"{_NUMBER_BEGINS}(?:\d{{3}}([ .])\d\d\1\d{{4}}|\d{{4}}(?:\s\d{{4}}){{3}}){_NUMBER_ENDS}",
    ],
}
_COMPILED = [
    (label, re.compile(pattern, re.IGNORECASE | re.MULTILINE))
    for label, patterns in _PATTERNS.items()
    for pattern in patterns
]
_CODE = re.compile(r"(?<![\w$€£-])(?<!\d\.)#?(?=[a-zA-Z_-]{0,40}\d)\w+(?:-\w+)*")
_QUANTITY = re.compile(rf"\d+(?:-\d+)*[\s/-]?(?:%|{_UNIT})", re.IGNORECASE)
_RANGE = re.compile(rf"\d{{1,3}}s?-\d{{1,3}}s?|\d{{1,3}}[05]-\d{{1,3}}[05]|{_FULL_YEAR}-{_FULL_YEAR}")
_COUNTED = re.compile(r"\b(?:platelets?|plt|wbc|count|load|steps|ck|cpk)\W{1,3}(?:(?:of|is|was)\s)?$", re.I)
# A mark can expose a neighbour that a longer phrase had hidden, so the search is repeated until it finds
# nothing. Real notes settle in the second round. The limit keeps the time linear for any text.
_MAX_ROUNDS = 8
# One for one, so that positions hold: word processors' spaces, dashes and quotes.
_PLAIN_TYPOGRAPHY = str.maketrans(
    "\t\u00a0\u2009\u202f\u2010\u2011\u2012\u2013\u2018\u2019\u02bc\u201c\u201d", "    ----'''\"\""
)


def find_patterns(text: str) -> Iterator[Span]:
    for label, pattern in _COMPILED:
        for match in pattern.finditer(text):
            yield Span(*match.span(pattern.groupindex.get("it", 0)), label)
    for match in _CODE.finditer(text):
        if sum(map(str.isdigit, match[0])) >= _MIN_ID_DIGITS and not _is_measurement(match):
            yield Span(*match.span(), "ID")


def _is_measurement(code: re.Match[str]) -> bool:
    text, start = code.string, code.start()
    return bool(
        _RANGE.fullmatch(code[0])
        or _QUANTITY.match(text, start)
        or _COUNTED.search(text, max(start - 20, 0), start)
    )


def redact(text: str) -> str:
    """Everything else stays as typed, and redacting the result again changes nothing."""
    for _ in range(_MAX_ROUNDS):
        redacted = _replace(_replace(text, find_patterns), _find_names)
        if redacted == text:
            break
        text = redacted
    return text


def _replace(text: str, find: Callable[[str], Iterable[Span]]) -> str:
    return marked(text, find(text.translate(_PLAIN_TYPOGRAPHY)))


def _find_names(text: str) -> list[Span]:
    words = split_words(text)
    return [*find_places(words), *find_people(words)]
