"""Avro files as an EmbracePlus writes them."""

from io import BytesIO

import fastavro

from tests.signals.wrist import START_US

IMU = {"physicalMin": -16, "physicalMax": 16, "digitalMin": -32768, "digitalMax": 32768}


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


def array(items):
    return {"type": "array", "items": items}


def packed(schema, records, codec="deflate"):
    fastavro.writer(file := BytesIO(), schema, records, codec, sync_marker=b"0123456789abcdef")
    return file.getvalue()


def session(start_us=START_US, factor=None, temp_start_us=None, wearer="P1"):
    """An Avro file in which the pulse sensor is absent."""
    clock = {"timestampStart": "long", "samplingFrequency": "float"}
    imu = record("Imu", **dict.fromkeys(IMU, "int"), **({"conversionFactor": "float"} if factor else {}))
    raw = record(
        "Raw",
        accelerometer=record("Acc", **clock, imuParams=imu, **dict.fromkeys("xyz", array("int"))),
        eda=record("Stream", **clock, values=array("float")),
        temperature="Stream",
        bvp="Stream",
    )
    axes = {"x": [0, -1024], "y": [2048, 0], "z": [1, 2]}
    data = {
        "accelerometer": {"timestampStart": start_us, "samplingFrequency": 64, **axes},
        "eda": {"timestampStart": start_us + 5, "samplingFrequency": 3.999, "values": [-0.0625, 1.5]},
        "temperature": {"timestampStart": temp_start_us or start_us, "samplingFrequency": 1, "values": [33]},
        "bvp": {"timestampStart": 0, "samplingFrequency": 0, "values": []},
    }
    data["accelerometer"]["imuParams"] = IMU | {"conversionFactor": factor}
    schema = record(
        "Session", enrollment=record("Who", participantID="string"), deviceSn="string", rawData=raw
    )
    return packed(schema, [{"enrollment": {"participantID": wearer}, "deviceSn": "3YK", "rawData": data}])
