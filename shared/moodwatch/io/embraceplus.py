"""Empatica EmbracePlus: Avro files of about half an hour each, whose bulk is long arrays of numbers.

fastavro makes a Python object of every sample, which takes several times longer than cleaning them, and it
unpacks a block whatever its size. Here numpy reads the arrays, and fastavro everything else.
"""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import IO, Any
from zoneinfo import ZoneInfo

import numpy as np
from fastavro import parse_schema, schemaless_reader
from fastavro.read import HEADER_SCHEMA, MAGIC
from fastavro.schema import SchemaParseException, UnknownType
from numpy.typing import NDArray

from moodwatch.arrays import Float32s, Int64s
from moodwatch.errors import InputError
from moodwatch.io.source import MAX_DISORDER_US, Format, Recording, check_clock
from moodwatch.recording import Channel, Signal

MAX_BLOCK_BYTES = 2**27  # half an hour of an EmbracePlus takes 1.4 MB
_FLOATS: dict[str, np.dtype[Any]] = {"float": np.dtype("<f4"), "double": np.dtype("<f8")}
_LONGEST_VARINT = {"int": 5, "long": 10}
STREAMS: dict[str, Channel] = {"accelerometer": "acc", "bvp": "bvp", "eda": "eda", "temperature": "temp"}


class TooLargeError(ValueError):
    """A block unpacks to more than MAX_BLOCK_BYTES."""


def read_records(file: IO[bytes]) -> Iterator[dict[str, Any]]:
    """Each record, with its arrays of numbers as numpy arrays."""
    for decoder, schema, count in _blocks(file, MAX_BLOCK_BYTES + 1):
        if len(decoder.data) > MAX_BLOCK_BYTES:
            raise TooLargeError
        for _ in range(count):
            yield decoder.read(schema)


def peek(file: IO[bytes], field: str) -> int | None:
    """The first value of `field` that is not zero, if it lies in the first few kilobytes."""
    for decoder, schema, _ in _blocks(file, 2**13):
        with suppress(EOFError):
            decoder.read(schema)
        return next((value for name, value in decoder.numbers if name == field and value), None)
    return None


class _Decoder:
    def __init__(self, data: bytes, named: dict[str, Any]) -> None:
        self.data = data
        self.numbers: list[tuple[str, int]] = []
        self._stream = BytesIO(data)
        self._named = named

    def read(self, schema: Any) -> Any:
        if isinstance(schema, list):
            return self.read(schema[_read_long(self._stream)])
        if isinstance(schema, str) and schema in self._named:
            return self.read(self._named[schema])
        kind = schema if isinstance(schema, str) else schema["type"]
        if kind == "record":
            record = {}
            for field in schema["fields"]:
                record[field["name"]] = value = self.read(field["type"])
                if isinstance(value, int):
                    self.numbers.append((field["name"], value))
            return record
        if kind == "array":
            return self._read_array(schema["items"])
        return schemaless_reader(self._stream, kind if kind in _LONGEST_VARINT else schema, None)

    def _read_array(self, items: Any) -> NDArray[Any]:
        parts: list[NDArray[Any]] = []
        while count := _read_long(self._stream):
            if count < 0:
                count = -count
                _read_long(self._stream)  # the part's size in bytes
            if count > len(self.data):
                raise EOFError
            if items in list(_FLOATS):
                parts.append(np.frombuffer(self._take(count * _FLOATS[items].itemsize), _FLOATS[items]))
            elif items in list(_LONGEST_VARINT):
                parts.append(self._read_varints(count, _LONGEST_VARINT[items]))
            else:
                parts.append(np.array([self.read(items) for _ in range(count)], object))
        return np.concatenate(parts) if parts else np.empty(0)

    def _read_varints(self, count: int, longest: int) -> Int64s:
        """Each number is seven bits a byte, lowest first, and ends at a byte without the top bit."""
        raw = np.frombuffer(self.data, np.uint8, offset=self._stream.tell())[: count * longest]
        ends = np.flatnonzero(raw < 128)[:count]
        if len(ends) < count:
            raise EOFError
        self._take(int(ends[-1]) + 1)
        lengths = np.diff(ends, prepend=-1)
        if lengths.max() > longest:
            raise ValueError("a number is too long")
        zigzag = raw[ends].astype(np.uint64)
        for back in range(1, lengths.max()):
            zigzag = np.where(lengths > back, zigzag << 7 | raw.take(ends - back, mode="clip") & 127, zigzag)
        return (zigzag >> 1).view(np.int64) ^ -(zigzag & 1).view(np.int64)

    def _take(self, size_bytes: int) -> bytes:
        if len(data := self._stream.read(size_bytes)) < size_bytes:
            raise EOFError
        return data


def _blocks(file: IO[bytes], most_bytes: int) -> Iterator[tuple[_Decoder, Any, int]]:
    """A decoder for the first `most_bytes` of each block, the schema, and the number of records."""
    if file.read(len(MAGIC)) != MAGIC:
        raise ValueError("it does not begin as Avro files do")
    file.seek(0)
    header: Any = schemaless_reader(file, HEADER_SCHEMA, None)
    named: dict[str, Any] = {}
    schema = parse_schema(json.loads(header["meta"]["avro.schema"]), named)
    codec = header["meta"].get("avro.codec", b"null").decode()
    if codec not in ("null", "deflate"):
        raise ValueError(f"it is packed with {codec}, not deflate")
    while file.read(1):
        file.seek(-1, 1)
        count, size_bytes = _read_long(file), _read_long(file)
        if not 0 <= size_bytes <= MAX_BLOCK_BYTES:
            raise TooLargeError
        data = file.read(size_bytes)
        if file.read(len(header["sync"])) != header["sync"]:
            raise EOFError
        if codec == "deflate":
            data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, most_bytes)
        yield _Decoder(data[:most_bytes], named), schema, min(count, len(data))


def _read_long(stream: IO[bytes]) -> int:
    number: Any = schemaless_reader(stream, "long", None)
    return int(number)


def avro_files(folder: Path) -> list[Path]:
    """Those at any depth. macOS leaves hidden companions beside the files that it copies."""
    found = (path for path in folder.rglob("*") if path.suffix.lower() == ".avro")
    return sorted(path for path in found if not path.name.startswith("."))


def read_embraceplus(path: Path, _zone: ZoneInfo | None) -> Recording:
    files = avro_files(path) if path.is_dir() else [path]
    starts_us = {file: start_us for file in files if (start_us := _start_us(file)) is not None}
    if not starts_us:
        raise InputError(path, "holds no samples")

    def signals() -> Iterator[Signal]:
        ends_us: dict[str, int] = {}
        for file in sorted(starts_us, key=starts_us.__getitem__):
            for wearer, signal in _read_file(file):
                ends_us[wearer] = max(ends_us.get(wearer, 0), signal.end_us)
                # One person may be enrolled again under another id, but never under two at once.
                if any(end_us > signal.start_us for other, end_us in ends_us.items() if other != wearer):
                    raise InputError(path, "holds several participants' files; name each one's folder")
                if abs(signal.start_us - starts_us[file]) > MAX_DISORDER_US // 2:
                    raise InputError(file, "its sensors start more than half an hour apart")
                yield signal

    return Recording(
        path, signals, tuple(f"{file}: holds no samples" for file in files if file not in starts_us)
    )


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    try:
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise InputError(path, f"cannot be read: {error.strerror}") from None
    except TooLargeError:
        raise InputError(path, f"unpacks to more than the limit of {MAX_BLOCK_BYTES >> 20} MiB") from None
    except EOFError:
        raise InputError(path, "is cut short or damaged; download it again") from None
    except KeyError as error:
        raise InputError(path, f"is not an EmbracePlus file: it has no {error}") from None
    except (
        ValueError,
        TypeError,
        IndexError,
        MemoryError,
        zlib.error,
        SchemaParseException,
        UnknownType,
    ) as error:
        raise InputError(path, f"is not a readable EmbracePlus file: {str(error)[:100]}") from None


def _start_us(path: Path) -> int | None:
    """Taken from the content, because files get renamed."""
    with _opened(path) as file:
        start_us = peek(file, "timestampStart")
    if start_us is None:
        return min((signal.start_us for _, signal in _read_file(path)), default=None)
    check_clock(path, start_us)
    return start_us


def _read_file(path: Path) -> Iterator[tuple[str, Signal]]:
    """Each signal with the id of the participant who wore the band."""
    with _opened(path) as file:
        for session in read_records(file):
            wearer = (session.get("enrollment") or {}).get("participantID") or ""
            device_id = session.get("deviceSn") or ""
            for name, channel in STREAMS.items():
                stream = session["rawData"][name]
                # An absent sensor has no samples, a start of 0 and a rate of 0.
                if not len(stream["x" if channel == "acc" else "values"]):
                    continue
                start_us, rate_hz = stream["timestampStart"], stream["samplingFrequency"]
                check_clock(path, start_us)
                if not 0.001 <= rate_hz <= 1024:
                    raise InputError(path, f"its {name} has a rate of {rate_hz:g} Hz")
                values = _in_g(stream) if channel == "acc" else stream["values"].astype(np.float32)
                yield wearer, Signal(channel, start_us, rate_hz, values, device_id=device_id)


def _in_g(stream: dict[str, Any]) -> Float32s:
    imu = stream["imuParams"]
    # Schemas before 6.5 give two ranges in place of a factor.
    g_per_count = imu.get("conversionFactor")
    if not g_per_count:
        if imu["digitalMax"] == imu["digitalMin"]:
            raise ValueError("the accelerometer has no scale")
        g_per_count = (imu["physicalMax"] - imu["physicalMin"]) / (imu["digitalMax"] - imu["digitalMin"])
    length = min(len(stream[axis]) for axis in "xyz")
    counts = np.stack([stream[axis][:length] for axis in "xyz"], axis=1, dtype=np.float32)
    return counts * np.float32(g_per_count)


EMBRACEPLUS = Format(
    "an EmbracePlus .avro file or a folder of them", "embraceplus", (".avro",), read_embraceplus
)
