"""RADAR-base as the bridge sees it: Confluent-framed Avro records, and a registry on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO

import numpy as np
from fastavro import parse_schema, schemaless_writer

from moodwatch_services.connectors.radar.translation import SENSOR_TOPICS


def _record(name, /, **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": n, "type": kind} for n, kind in fields.items()],
    }


def _sensor(name, *fields):
    return _record(name, time="double", timeReceived="double", **dict.fromkeys(fields, "float"))


_ANSWER = _record(
    "Answer",
    questionId=["null", "string"],
    value=["int", "string", "double"],
    startTime="double",
    endTime="double",
)
SCHEMAS = {
    "key": _record("ObservationKey", projectId=["null", "string"], userId="string", sourceId="string"),
    "android_empatica_e4_acceleration": _sensor("EmpaticaE4Acceleration", "x", "y", "z"),
    "android_empatica_e4_blood_volume_pulse": _sensor("EmpaticaE4BloodVolumePulse", "bloodVolumePulse"),
    "android_empatica_e4_electrodermal_activity": _sensor(
        "EmpaticaE4ElectroDermalActivity", "electroDermalActivity"
    ),
    "android_empatica_e4_temperature": _sensor("EmpaticaE4Temperature", "temperature"),
    "application_time_zone": _record("ApplicationTimeZone", time="double", offset="int"),
    "questionnaire_esm": _record(
        "Questionnaire",
        time="double",
        timeCompleted="double",
        timeNotification=["null", "double"],
        name="string",
        version="string",
        answers={"type": "array", "items": _ANSWER},
    ),
}
SCHEMAS["questionnaire_timezone"] = SCHEMAS["application_time_zone"]
SCHEMA_IDS = {name: 300 + index for index, name in enumerate(SCHEMAS)}
PARSED = {name: parse_schema(schema) for name, schema in SCHEMAS.items()}


def framed(schema_name, record):
    buffer = BytesIO()
    buffer.write(b"\0" + SCHEMA_IDS[schema_name].to_bytes(4, "big"))
    schemaless_writer(buffer, PARSED[schema_name], record)
    return buffer.getvalue()


def key_of(patient_id, project="study"):
    return framed("key", {"projectId": project, "userId": patient_id, "sourceId": "band"})


def sample_records(signals):
    """A (topic, value) for every sample."""
    for topic, (channel, _, fields) in SENSOR_TOPICS.items():
        for run in (run for run in signals if run.channel == channel):
            times_s = run.start_us / 1e6 + np.arange(len(run.values)) / run.rate_hz
            for time_s, values in zip(
                times_s.tolist(), run.values.reshape(len(times_s), -1).tolist(), strict=True
            ):
                record = {
                    "time": time_s,
                    "timeReceived": time_s + 1,
                    **dict(zip(fields, values, strict=True)),
                }
                yield topic, framed(topic, record)


@contextmanager
def registry(failures=0):
    """Yields the registry's address. Its first `failures` answers are 500."""
    by_path = {f"/schema/schemas/ids/{SCHEMA_IDS[name]}": schema for name, schema in SCHEMAS.items()}
    statuses = [500] * failures

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            schema = by_path.get(self.path)
            self.send_response(statuses.pop() if statuses else 200 if schema else 404)
            self.end_headers()
            self.wfile.write(
                json.dumps({"schema": json.dumps(schema)} if schema else {"error_code": 40403}).encode()
            )

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/schema"
        server.shutdown()
