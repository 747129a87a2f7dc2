"""Empatica E4 sessions: a folder or zip with a CSV file for each sensor.

Each file has its start in row 1, its rate in row 2, and then one sample a row. The vendor's HR.csv and
IBI.csv are not read: they go on reporting when the band is off the wrist.
"""

import heapq
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import IO
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
from pyarrow import csv

from moodwatch.arrays import Float32s
from moodwatch.errors import InputError
from moodwatch.io.headers import read_errors
from moodwatch.io.source import Format, Recording, check_clock, read_as_utc
from moodwatch.recording import Channel, Signal, axis_count
from moodwatch.times import SECOND_US, to_us

FILES: dict[str, Channel] = {"acc.csv": "acc", "bvp.csv": "bvp", "eda.csv": "eda", "temp.csv": "temp"}
MAX_UNPACKED_BYTES = 2**30  # about 15 days; the band itself holds 60 hours
RATES_HZ = (0.5, 1024)
_COUNTS_PER_G = 64
_BLOCK_BYTES = 2**19
_LONGEST_ROW_BYTES = 1024
# Not 1.64E+09, which is what a spreadsheet leaves of a start: that is off by weeks.
_UNIX_SECONDS = re.compile(r"\d+\.?\d*|\d\.\d{9,}[eE]\+\d+")
_RATE = re.compile(r"\d+\.?\d*([eE][+-]\d+)?")


@dataclass(frozen=True)
class _File:
    """One sensor's file, on disk or inside a zip."""

    channel: Channel
    container: Path
    member: str
    size_bytes: int

    @property
    def path(self) -> Path:
        return self.container / self.member

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with _zip_errors(self.path):
            if self.container.is_dir():
                with self.path.open("rb") as file:
                    yield file
            else:
                with zipfile.ZipFile(self.container) as archive, archive.open(self.member) as member:
                    yield member


@dataclass(frozen=True)
class _Header:
    start_us: int
    rate_hz: float
    size_bytes: int
    local: bool  # the start was a date without an offset
    separator: str
    width: int  # a spreadsheet may have added empty columns


def holds_e4(folder: Path) -> bool:
    return any(entry.name.lower() in FILES for entry in folder.iterdir())


def read_e4(path: Path, zone: ZoneInfo | None) -> Recording:
    files = _in_folder(path) if path.is_dir() else _in_zip(path)
    headers = {file: header for file in files if (header := _read_header(file, zone))}
    if not headers:
        raise InputError(path, "holds no samples in ACC.csv, BVP.csv, EDA.csv or TEMP.csv")
    notices = [f"{file.path}: holds no samples" for file in files if file not in headers]
    if zone is None and any(header.local for header in headers.values()):
        notices.append(read_as_utc(path))
    copies = 2 if _is_doubled(headers) else 1
    if copies == 2:
        notices.append(f"{path}: holds the same samples twice in a row; the second copy was left out")
    # Empatica names a session <start>_<serial number>.
    serial = re.fullmatch(r"\d{10}_([0-9A-F]{6})", path.stem)
    device_id = serial[1] if serial else ""

    def signals() -> Iterator[Signal]:
        channels = [_read_samples(file, header, copies, device_id) for file, header in headers.items()]
        return heapq.merge(*channels, key=lambda signal: signal.start_us)

    return Recording(path, signals, tuple(notices))


@contextmanager
def _zip_errors(path: Path) -> Iterator[None]:
    with read_errors(path):
        try:
            yield
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise InputError(path, f"the zip is damaged or cut short ({error})") from None
        except (RuntimeError, NotImplementedError):
            raise InputError(
                path, "the zip is encrypted or packed in an unusual way; unpack it first"
            ) from None


def _in_folder(folder: Path) -> list[_File]:
    entries = [entry for entry in sorted(folder.iterdir()) if entry.name.lower() in FILES]
    return [_File(FILES[entry.name.lower()], folder, entry.name, entry.stat().st_size) for entry in entries]


def _in_zip(path: Path) -> list[_File]:
    with _zip_errors(path), zipfile.ZipFile(path) as archive:
        entries = archive.infolist()
    # zipfile never unpacks more than an entry declares.
    if sum(entry.file_size for entry in entries) > MAX_UNPACKED_BYTES:
        raise InputError(path, f"unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GiB")
    files = [
        _File(channel, path, entry.filename, entry.file_size)
        for entry in entries
        if (channel := FILES.get(PurePosixPath(entry.filename).name.lower()))
    ]
    if not files:
        raise InputError(path, "holds no E4 session; if it holds other recordings, unpack it first")
    if len({file.path.parent for file in files}) > 1 or len({file.channel for file in files}) < len(files):
        raise InputError(path, "holds more than one session; unpack it and name each folder")
    return files


def _read_header(file: _File, zone: ZoneInfo | None) -> _Header | None:
    """None if the file holds no samples."""
    with file.open() as stream:
        rows = [stream.readline(_LONGEST_ROW_BYTES) for _ in range(2)]
        size_bytes = stream.tell()
        if b"\r" in rows[0].rstrip():
            raise InputError(file.path, "its rows end in a bare carriage return; save it as 'CSV UTF-8'")
        if not stream.read(_LONGEST_ROW_BYTES).strip():
            return None
    lines = [row.decode("utf-8-sig", "replace") for row in rows]
    separator = _separator(lines[0])
    start, rate = (line.split(separator)[0].strip().strip('"').replace(",", ".") for line in lines)
    local = False
    if _UNIX_SECONDS.fullmatch(start):
        start_us = float(start) * SECOND_US
    else:
        try:
            moment = datetime.fromisoformat(start)
        except ValueError:
            cause = f"row 1 should hold the start as Unix seconds or an ISO date, not {start[:40]!r}"
            raise InputError(file.path, f"{cause}; use the file as the E4 exported it") from None
        local = moment.tzinfo is None
        start_us = to_us(moment.replace(tzinfo=zone or UTC) if local else moment)
    check_clock(file.path, start_us)
    if not (_RATE.fullmatch(rate) and RATES_HZ[0] <= float(rate) <= RATES_HZ[1]):
        cause = f"row 2 should hold a rate from {RATES_HZ[0]} to {RATES_HZ[1]} Hz, not {rate[:40]!r}"
        raise InputError(file.path, cause)
    return _Header(round(start_us), float(rate), size_bytes, local, separator, lines[0].count(separator) + 1)


def _separator(first_row: str) -> str:
    """Not a comma that groups the start's digits, or that only its decimal zeros follow."""
    if found := re.search(r"[;\t]|,(?!0+\b|\d{3}\b)", first_row):
        return found[0]
    return ";"


def _is_doubled(headers: dict[_File, _Header]) -> bool:
    """Whether every file is exactly two copies of its samples, as E4 Connect has been known to export."""
    for file, header in sorted(headers.items(), key=lambda item: item[0].size_bytes):
        half_bytes, odd = divmod(file.size_bytes - header.size_bytes, 2)
        if odd or half_bytes < 2 * _LONGEST_ROW_BYTES:
            return False
        with file.open() as one, file.open() as other:
            one.seek(header.size_bytes)
            other.seek(header.size_bytes + half_bytes)
            opening = b""
            while block := other.read(_BLOCK_BYTES):
                # A signal that also repeats sooner is flat or periodic, not a faulty export.
                if block != one.read(len(block)) or (opening and opening in block):
                    return False
                if not opening and block.find(opening := block[:_LONGEST_ROW_BYTES], 1) > 0:
                    return False
    return True


def _read_samples(file: _File, header: _Header, copies: int, device_id: str) -> Iterator[Signal]:
    left_bytes = (file.size_bytes - header.size_bytes) // copies
    count = 0
    with file.open() as stream:
        stream.seek(header.size_bytes)
        while block := stream.read(min(_BLOCK_BYTES, left_bytes)):
            block += stream.readline(min(_LONGEST_ROW_BYTES, left_bytes - len(block)))
            left_bytes -= len(block)
            values = _parse(file, header, block if left_bytes else block.rstrip() + b"\n", count + 3)
            start_us = header.start_us + round(count * SECOND_US / header.rate_hz)
            check_clock(file.path, start_us)
            yield Signal(file.channel, start_us, header.rate_hz, values, device_id=device_id)
            count += len(values)


def _parse(file: _File, header: _Header, block: bytes, first_row: int) -> Float32s:
    """An empty row is a missing sample, because dropping it would shift all later ones in time."""
    columns = list("xyz"[: axis_count(file.channel)])
    spare = [f"spare {position}" for position in range(len(columns), header.width)]
    has_decimal_commas = header.separator != "," and b"." not in block
    try:
        table = csv.read_csv(
            pa.BufferReader(block),
            csv.ReadOptions(column_names=columns + spare, use_threads=False),
            csv.ParseOptions(delimiter=header.separator, ignore_empty_lines=False),
            csv.ConvertOptions(
                column_types=dict.fromkeys(columns, pa.float32()) | dict.fromkeys(spare, pa.null()),
                decimal_point="," if has_decimal_commas else ".",
            ),
        )
    except pa.ArrowInvalid as error:
        cause = re.sub(r"Row #(\d+)", lambda row: f"row {int(row[1]) + first_row - 1}", str(error))
        wanted = "three numbers" if file.channel == "acc" else "one number"
        raise InputError(file.path, f"each row should hold {wanted} ({cause[:160]})") from None
    axes = [column.to_numpy() for column in table.select(columns).columns]
    values: Float32s = np.stack(axes, axis=1) / _COUNTS_PER_G if file.channel == "acc" else axes[0]
    return values


E4 = Format("an E4 folder or zip", "e4", (".zip",), read_e4, recognizes_folder=holds_e4)
