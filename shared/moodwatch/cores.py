"""Spreads independent pieces of work over the machine's cores."""

import os
import signal
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from itertools import chain
from threading import Thread
from typing import Any

from loky import BrokenProcessPool, ProcessPoolExecutor

from moodwatch.errors import MoodwatchError

_JOBS_AHEAD_PER_PROCESS = 64  # enough that one slow job seldom leaves a worker idle
# loky would take a worker that loads a model for one that leaks, and replace it.
_WORKER_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}


@contextmanager
def parallel_map(processes: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """Yields a function like `map`. With one process it is `map`, since starting a worker takes seconds."""
    if processes <= 1:
        yield map
        return
    # Not joblib, which holds every result that waits for a slow reader, and outlives a killed command.
    pool = ProcessPoolExecutor(
        processes, initializer=_start_worker, initargs=[os.getpid()], env=_WORKER_ENVIRONMENT
    )
    queues: list[deque[Future[Any]]] = []

    def each(function: Callable[..., Any], *columns: Iterable[Any]) -> Iterator[Any]:
        ahead = deque[Future[Any]]()
        queues.append(ahead)
        for future in map(partial(pool.submit, function), *columns):
            ahead.append(future)
            if len(ahead) > processes * _JOBS_AHEAD_PER_PROCESS:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()

    try:
        yield each
    except BrokenProcessPool:
        raise MoodwatchError(
            "a worker process was killed, most likely for lack of memory; free some, or allow fewer cores,"
            " as with `taskset -c 0 moodwatch ...`"
        ) from None
    finally:
        for future in chain(*queues):
            future.cancel()
        pool.shutdown()


def _start_worker(parent_pid: int) -> None:
    def end_with_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it at once, without a traceback
    Thread(target=end_with_parent, daemon=True).start()
