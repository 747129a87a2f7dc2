"""Errors whose message is meant for the user. The command line prints them without a traceback."""

import sys
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

EXTRA_MODULES = {
    "models": ("optuna", "torch", "torch_geometric", "transformers"),
    "comorbidity": ("networkx",),
    "deployed": ("aiokafka", "cramjam", "faust", "psycopg"),
    "chat": ("apprise",),
    "hrv": ("neurokit2",),
}


class MoodwatchError(Exception):
    """Something that the user can put right."""


class InputError(MoodwatchError):
    """A file, folder or data frame that cannot be used. `path` is whatever prints as its name."""

    def __init__(self, path: object, cause: str) -> None:
        super().__init__(path, cause)
        self.path = path
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


def has_extra(extra: str) -> bool:
    # Once imported, Faust has no spec to find.
    return all(sys.modules.get(name) or find_spec(name) for name in EXTRA_MODULES[extra])


def how_to_install(extra: str) -> str:
    return f"install moodwatch again with the {extra} extra, as in pip install '.[{extra}]'"


def require_extra(extra: str) -> None:
    if not has_extra(extra):
        raise MoodwatchError(f"this needs more packages: {how_to_install(extra)}")


def require_whole_number(name: str, value: Any, least: int, most: int | None = None) -> None:
    if not hasattr(value, "__index__") or value < least or (most is not None and value > most):
        allowed = f"of at least {least}" if most is None else f"from {least} to {most}"
        raise MoodwatchError(f"{name} must be a whole number {allowed}; got {value!r}")


def output_folder(out: object) -> Path:
    if not isinstance(out, str | PathLike):
        raise MoodwatchError(f"out must be a folder's path; got {out!r:.40}")
    if Path(out).is_file():
        raise InputError(out, "is a file; name a folder to write to")
    return Path(out)


def describe_invalid(errors: Sequence[Mapping[str, Any]]) -> str:
    """Pydantic's first complaint as one line, without the value that it was about."""
    first = errors[0]
    if first["type"] == "union_tag_invalid":
        return f"type must be one of {first['ctx']['expected_tags']}"
    field = ".".join(ascii(str(part)[:40])[1:-1] for part in first["loc"])
    cause = first["msg"].removeprefix("Value error, ")
    return f"{field}: {cause}" if field else str(cause)
