"""How work grows with a history. It is counted in calls and lines run, which no busy machine sways."""

import sys

# Four times the history may cost this many times the work. Work that grows with the square costs up to 16.
LINEAR = 5


def work(job):
    steps = 0

    def count(frame, event, argument):
        nonlocal steps
        steps += 1
        return count

    earlier = sys.gettrace()
    sys.settrace(count)
    try:
        job()
    finally:
        sys.settrace(earlier)
    return steps


def growth(prepare, size):
    """`prepare(size)` returns the job. This is the work at four times the size, over the work at the size."""
    prepare(size)()  # fills caches and imports
    small = work(prepare(size))
    return work(prepare(4 * size)) / small
