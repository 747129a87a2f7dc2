import subprocess
import sys

SERVER = """
import logging
from moodwatch_services.server import start_logging

start_logging()
reading = "Mrs " + "Okafor"
try:
    float(reading)
except ValueError as error:
    logging.getLogger("uvicorn.error").error("failed: %r", error, exc_info=error)
    raise KeyError(reading) from error
"""


def test_an_unforeseen_error_is_logged_by_its_kind_and_place_without_its_message():
    ended = subprocess.run([sys.executable, "-c", SERVER], capture_output=True, text=True)

    assert (ended.returncode, ended.stderr.count("ValueError"), ended.stderr.count("KeyError")) == (1, 2, 1)
    assert ("line 8" in ended.stderr, "Okafor" in ended.stderr) == (True, False)
