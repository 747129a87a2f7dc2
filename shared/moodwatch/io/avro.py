"""Avro containers whose bulk is long arrays of numbers.

fastavro makes a Python object of every sample, which takes several times longer than cleaning them, and it
unpacks a block whatever its size. Here numpy reads the arrays, and fastavro everything else.
"""

import json
import zlib
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from typing import IO, Any

import numpy as np
from fastavro import parse_schema, schemaless_reader
from fastavro.read import HEADER_SCHEMA, MAGIC
from numpy.typing import NDArray

from moodwatch.arrays import Int64s

MAX_BLOCK_BYTES = 2**27  # half an hour of an EmbracePlus takes 1.4 MB
_FLOATS: dict[str, np.dtype[Any]] = {"float": np.dtype("<f4"), "double": np.dtype("<f8")}
_LONGEST_VARINT = {"int": 5, "long": 10}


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
