"""Spreads independent pieces of work over the machine's cores."""

import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context, parent_process
from threading import Thread
from typing import Any

from moodwatch.errors import MoodwatchError

_JOBS_AHEAD_PER_PROCESS = 64  # enough that one slow job seldom leaves a worker idle


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def parallel_map(processes: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """Yields a function like `map`. With one process it is `map`, since starting a worker takes seconds."""
    if processes <= 1:
        yield map
        return
    # A fork would copy the progress bar's thread and its locks.
    pool = ProcessPoolExecutor(processes, get_context("spawn"), _start_worker)

    def each(function: Callable[..., Any], *columns: Iterable[Any]) -> Iterator[Any]:
        """The pool's own `map` would hold every job in memory at once."""
        ahead = deque[Future[Any]]()
        for arguments in zip(*columns, strict=False):
            ahead.append(pool.submit(function, *arguments))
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
        pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it at once, without a traceback
    Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A parent that is killed cannot stop its workers, which would wait for work for ever."""
    if parent := parent_process():
        parent.join()
        os._exit(1)
