"""Raw samples as readers, gateways and the simulator hand them to the cleaner."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import ceil
from typing import Literal

from moodwatch.arrays import Float32s
from moodwatch.times import SECOND_US

# acc: g, three axes. bvp: the device's own unit. eda: microsiemens. temp: Celsius.
# counts: an actigraph's activity counts per minute.
Channel = Literal["acc", "bvp", "eda", "temp", "counts"]
DeviceModel = Literal["e4", "embraceplus", "actigraph", "other"]
MARGIN_US = 60 * SECOND_US  # of a wristband's samples on either side, on which an epoch depends


def axis_count(channel: Channel) -> int:
    return 3 if channel == "acc" else 1


def margin_us(channels: Iterable[Channel]) -> int:
    return 0 if all(channel == "counts" for channel in channels) else MARGIN_US


@dataclass(frozen=True)
class Signal:
    """An unbroken run of one channel. `values` is (samples, 3) for `acc`, else flat; NaN is missing."""

    channel: Channel
    start_us: int
    rate_hz: float
    values: Float32s
    device_model: DeviceModel = "other"
    device_id: str = ""

    @property
    def end_us(self) -> int:
        """When the sample after the last would have been taken."""
        return self._sample_time_us(len(self.values))

    def between(self, start_us: int, end_us: int) -> "Signal":
        """The samples taken in [start_us, end_us), without copying them."""
        first, last = (self._samples_before(time_us) for time_us in (start_us, end_us))
        return replace(self, start_us=self._sample_time_us(first), values=self.values[first:last])

    def _sample_time_us(self, index: int) -> int:
        return self.start_us + round(index * SECOND_US / self.rate_hz)

    def _samples_before(self, time_us: int) -> int:
        # Half a microsecond absorbs the rounding of sample times.
        count = ceil((time_us - self.start_us - 0.5) * self.rate_hz / SECOND_US)
        return min(max(count, 0), len(self.values))
