import os
import signal
import subprocess
import sys
from itertools import count, islice

import psutil
import pytest

from moodwatch.cores import parallel_map
from moodwatch.errors import MoodwatchError
from tests.servers.processes import wait_for


def test_results_keep_their_order_and_jobs_are_taken_only_as_needed():
    with parallel_map(2) as each:
        assert list(islice(each(pow, count(), count(2, 0)), 300)) == [number**2 for number in range(300)]


def test_a_worker_that_dies_is_an_error_for_the_user():
    with pytest.raises(MoodwatchError, match="lack of memory"), parallel_map(2) as each:
        list(each(os._exit, [1]))


def test_ctrl_c_ends_a_worker_without_a_traceback(capfd):
    with pytest.raises(MoodwatchError), parallel_map(2) as each:
        list(each(signal.raise_signal, [signal.SIGINT]))
    assert capfd.readouterr().err == ""


SCRIPT = """
import os, time
from moodwatch.cores import parallel_map

def own_pid(_):
    time.sleep(0.05)
    return os.getpid()

with parallel_map(2) as each:
    print(*set(each(own_pid, range(8))), flush=True)
    time.sleep(60)
"""


def test_a_plain_script_can_use_workers_and_they_end_when_it_is_killed(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT)
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE) as parent:
        workers = [psutil.Process(int(pid)) for pid in parent.stdout.readline().split()]
        parent.kill()

    def is_gone(worker):
        return not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE

    assert workers
    wait_for(lambda: all(map(is_gone, workers)), "the workers to end")
