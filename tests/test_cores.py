import os
import signal
from itertools import count, islice

import pytest

from moodwatch.cores import parallel_map
from moodwatch.errors import MoodwatchError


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
