"""The parts of `benchmarks/interfaces.py`. Each module's `run(scratch)` yields a `Timing` as it takes it."""
