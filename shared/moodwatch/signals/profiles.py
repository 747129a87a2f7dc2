"""How each wristband's sensors behave."""

from dataclasses import dataclass

from moodwatch.recording import DeviceModel


@dataclass(frozen=True)
class SensorProfile:
    eda_contact_us: float  # conductance above this needs skin between the electrodes
    bvp_dark_range: float  # what a second of pulse spans, in the device's unit, when no skin is lit
    bvp_polarity: int  # 1 if the signal rises with a beat, -1 if it falls, 0 if not known


_PROFILES: dict[DeviceModel, SensorProfile] = {
    # Open electrodes read up to 0.03 µS.
    "e4": SensorProfile(eda_contact_us=0.04, bvp_dark_range=3.0, bvp_polarity=1),
    # Open electrodes read about -0.07 µS, and dry skin just above zero.
    "embraceplus": SensorProfile(eda_contact_us=0.0, bvp_dark_range=0.005, bvp_polarity=-1),
}
_UNKNOWN = SensorProfile(eda_contact_us=0.04, bvp_dark_range=0.0, bvp_polarity=0)


def profile_of(device_model: DeviceModel) -> SensorProfile:
    return _PROFILES.get(device_model, _UNKNOWN)
