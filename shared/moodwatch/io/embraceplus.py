"""Empatica EmbracePlus: Avro files of about half an hour each."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from zoneinfo import ZoneInfo

import numpy as np
from fastavro.schema import SchemaParseException, UnknownType

from moodwatch.arrays import Float32s
from moodwatch.errors import InputError
from moodwatch.io import avro
from moodwatch.io.source import MAX_DISORDER_US, Format, Recording, check_clock
from moodwatch.recording import Channel, Signal

STREAMS: dict[str, Channel] = {"accelerometer": "acc", "bvp": "bvp", "eda": "eda", "temperature": "temp"}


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
    except avro.TooLargeError:
        raise InputError(
            path, f"unpacks to more than the limit of {avro.MAX_BLOCK_BYTES >> 20} MiB"
        ) from None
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
        start_us = avro.peek(file, "timestampStart")
    if start_us is None:
        return min((signal.start_us for _, signal in _read_file(path)), default=None)
    check_clock(path, start_us)
    return start_us


def _read_file(path: Path) -> Iterator[tuple[str, Signal]]:
    """Each signal with the id of the participant who wore the band."""
    with _opened(path) as file:
        for session in avro.read_records(file):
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
