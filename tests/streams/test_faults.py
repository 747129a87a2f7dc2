import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.servers.kafka import LocalKafka
from tests.servers.processes import UnavailableError
from tests.servers.timescale import LocalTimescale

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "faults.py"


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_one_fault_of_each_kind_loses_nothing():
    try:
        LocalKafka.programs(), LocalTimescale.programs()
    except UnavailableError as error:
        pytest.skip(str(error))
    done = subprocess.run(
        [sys.executable, SCRIPT, "--faults=8", "--wristbands=20"], capture_output=True, text=True
    )

    assert done.returncode == 0, done.stdout + done.stderr
    figures = json.loads(done.stdout.splitlines()[-1])
    assert (figures["faults"], figures["events_lost"], figures["alerts_missing"]) == (8, 0, 0)
    assert figures["onset_alerts"] > 0 < figures["cleaned_epochs"]
