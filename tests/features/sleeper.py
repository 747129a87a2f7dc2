"""A made-up wearer whose sleep is known exactly. Spans are local clock hours from the day's midnight."""

from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from moodwatch.epochs import Epochs
from moodwatch.features import WRISTBAND_MEASURES, WristbandDay, day_span_us
from moodwatch.features.days import measure_day
from moodwatch.times import EPOCH_US, to_us

OSLO = ZoneInfo("Europe/Oslo")
DAY = date(2024, 1, 10)


def moment_us(clock_h, day=DAY, zone=OSLO):
    return to_us(datetime.combine(day, time.min, zone) + timedelta(hours=clock_h))


def wearer(asleep, off=(), day=DAY, zone=OSLO, span_h=(-24, 48)):
    start_us = np.arange(*(moment_us(clock_h, day, zone) for clock_h in span_h), EPOCH_US)

    def within(spans):
        inside = np.zeros(len(start_us), bool)
        for first_h, last_h in spans:
            inside |= (start_us >= moment_us(first_h, day, zone)) & (start_us < moment_us(last_h, day, zone))
        return inside

    epochs, sleeping = Epochs.masked(start_us), within(asleep)
    epochs["worn"][:] = 1
    epochs["still"][:] = np.where(sleeping, 1, 0.1)
    epochs["activity"][:] = np.where(sleeping, 2, 200)
    epochs["heart_rate_bpm"][:] = np.where(sleeping, 55, 80)
    epochs.values[within(off)] = np.nan
    epochs["worn"][within(off)] = 0
    return epochs


def measured(epochs, now_h=48, day=DAY, zone=OSLO):
    worn = WristbandDay(epochs.on_grid(*day_span_us(day, zone)), day, zone, moment_us(now_h, day, zone))
    values = zip(WRISTBAND_MEASURES, measure_day(worn).tolist(), strict=True)
    return {measure.name: value for measure, value in values} | {"worn_hours": worn.worn_hours}
