"""Any number of wristbands, each playing a recording from its own starting point."""

import os
from pathlib import Path

import msgpack

import moodwatch
from moodwatch.io import cut_chunks
from moodwatch.recording import Signal
from moodwatch.simulation import simulate_patient
from moodwatch.times import HOUR_US, SECOND_US

CHUNK_US = 10 * SECOND_US


class Wristbands:
    def __init__(self) -> None:
        if data := os.environ.get("MOODWATCH_TEST_DATA"):
            self.source = "real E4 recordings (Iqbal et al. 2022)"
            folders = sorted(Path(data, "e4", "stress_predict", "Raw_data").iterdir())
            recordings = [list(moodwatch.read_recording(folder).signals()) for folder in folders]
        else:
            self.source = "simulated"
            recordings = [simulated_hour(index) for index in range(3)]
        self.signals = recordings[0]
        self._reels = [_reel(signals) for signals in recordings]

    def message(self, band: int, start_us: int) -> bytes:
        """Written straight to the wire format, because the senders share the machine with the system."""
        reel = self._reels[band % len(self._reels)]
        runs = reel[(start_us // CHUNK_US + 7 * band) % len(reel)]
        channels = [{**run, "start_us": start_us} for run in runs]
        fields = {"type": "chunk", "patient_id": patient_of(band), "device_model": "e4", "channels": channels}
        packed: bytes = msgpack.packb(fields)
        return packed


def patient_of(band: int) -> str:
    return f"band-{band:05d}"


def simulated_hour(index: int) -> list[Signal]:
    patient = simulate_patient(1, index, 1)
    hours_us = range(patient.calendar.start_us + 12 * HOUR_US, patient.calendar.end_us, HOUR_US)
    start_us = next(us for us in hours_us if (patient.epochs.on_grid(us, us + HOUR_US)["worn"] == 1).all())
    return patient.signals(start_us, start_us + HOUR_US)


def _reel(signals: list[Signal]) -> list[list[dict[str, object]]]:
    """Whole chunks only: one run of ten seconds for each of the four channels."""
    chunks = (known.event for known in cut_chunks("reel", signals, CHUNK_US))
    whole = (c for c in chunks if [run.end_us - run.start_us for run in c.channels] == [CHUNK_US] * 4)
    return [[dict(run) for run in chunk.channels] for chunk in whole]
