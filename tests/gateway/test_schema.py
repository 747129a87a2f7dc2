"""Requests that schemathesis makes up from the gateway's own OpenAPI document."""

import msgpack
import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from moodwatch.store.access import Gateway, assign_patients, issue_token
from moodwatch.store.data import read_records
from moodwatch.times import MAX_TIME_US, wall_clock_us
from moodwatch_streams.stoppages import role_marks_us
from tests.servers.system import System

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
schemathesis.serializer.alias(["application/zip", "application/avro"], "application/octet-stream")


@schemathesis.serializer("application/msgpack")
def to_messagepack(_, body):
    return msgpack.packb(body, default=str, unicode_errors="surrogatepass")


def of_our_patient(body):
    """Otherwise nearly every request would end at the door, with a 403."""
    if isinstance(body, list):
        return [of_our_patient(item) for item in body]
    return (
        body | {"patient_id": "p1"}
        if isinstance(body, dict) and isinstance(body.get("patient_id"), str)
        else body
    )


@pytest.fixture(scope="module")
def system():
    with System() as embedded:
        embedded.serve()
        embedded.token = embedded.read(issue_token, Gateway("all", clinical=True))
        embedded.read(assign_patients, "all", ["p1"])
        yield embedded


@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode), ids=lambda mode: mode.value)
def test_every_answer_is_as_documented_and_what_was_accepted_reads_back(system, mode):
    schema = schemathesis.openapi.from_url(f"{system.url}/openapi.json")
    operations = [found.ok() for found in schema.get_all_operations() if found.ok().method == "post"]
    assert len(operations) == 6

    for operation in operations:

        @settings(max_examples=15, suppress_health_check=list(HealthCheck))
        @given(case=operation.as_strategy(generation_mode=mode))
        def call(case):
            case.body = of_our_patient(case.body)
            if isinstance((case.query or {}).get("patient_id"), str):
                case.query["patient_id"] = "p1"
            case.call_and_validate(headers={"Authorization": f"Bearer {system.token}"}, checks=CHECKS)

        call()

    now_us = wall_clock_us()
    system.wait_for(lambda: system.read(role_marks_us)["scorer"] > now_us, "the scorer")
    assert len({known.event.type for known in system.read(read_records, "p1", MAX_TIME_US)}) >= 3
    assert "ERROR" not in system.log
