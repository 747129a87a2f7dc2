"""Phones that send to the HTTP gateway in the background, and keep trying until it answers 200."""

import random
import threading
import time
from contextlib import suppress
from typing import Self

import httpx
import msgpack

from moodwatch.events import SelfReport, encode
from moodwatch.times import MINUTE_US, floor_to, from_us, wall_clock_us
from support.installation import System
from support.wristbands import CHUNK_US, Wristbands, patient_of

_BACKLOG_US = 7 * MINUTE_US  # so that even a short run closes epochs
_PER_REQUEST = 200


class Traffic:
    def __init__(self, system: System, wristbands: int, seed: int) -> None:
        self.acknowledged: list[bytes] = []
        token = system.run("gateway", "add", "hub").stdout.strip()
        system.run("gateway", "assign", "hub", *map(patient_of, range(wristbands)))
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/msgpack"}
        self._client = httpx.Client(base_url=f"{system.url}/v1", headers=headers, timeout=20)
        self._bands, self._count, self._random = Wristbands(), wristbands, random.Random(seed)
        self._next_us = floor_to(wall_clock_us() - _BACKLOG_US, CHUNK_US)
        self._waiting: dict[str, list[bytes]] = {"chunks": [], "self-reports": []}
        self._held: list[bytes] = []
        self._disorder, self._stopping = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()

    def repeat_and_shuffle(self) -> None:
        """Send the chunks that were held back, mixed with some that were sent already."""
        self._disorder.set()

    def is_flowing(self) -> bool:
        return bool(self.acknowledged) and not any(self._waiting.values())

    def _run(self) -> None:
        while not self._stopping.wait(0.1):
            while self._next_us + CHUNK_US <= wall_clock_us():
                self._record()
            if self._disorder.is_set():
                self._disorder.clear()
                repeats = [
                    sent for sent in self._random.choices(self.acknowledged, k=300) if len(sent) > 1000
                ]
                self._waiting["chunks"] += self._held + repeats
                self._random.shuffle(self._waiting["chunks"])
                self._held = []
            for route, payloads in self._waiting.items():
                if payloads and self._post(route, payloads[:_PER_REQUEST]):
                    self.acknowledged += payloads[:_PER_REQUEST]
                    del payloads[:_PER_REQUEST]

    def _record(self) -> None:
        for band in range(self._count):
            queue = self._held if self._random.random() < 0.05 else self._waiting["chunks"]
            queue.append(self._bands.message(band, self._next_us))
            if self._random.random() < 0.1:
                report = SelfReport(patient_id=patient_of(band), time=from_us(self._next_us), mood=50)
                self._waiting["self-reports"].append(encode(report))
        self._next_us += CHUNK_US

    def _post(self, route: str, payloads: list[bytes]) -> bool:
        body = msgpack.Packer().pack_array_header(len(payloads)) + b"".join(payloads)
        with suppress(httpx.TransportError):
            if self._client.post(route, content=body).status_code == httpx.codes.OK:
                return True
        time.sleep(0.5)
        return False
