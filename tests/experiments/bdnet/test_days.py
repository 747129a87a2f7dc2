from datetime import UTC, datetime, timedelta

import numpy as np

from moodwatch.epochs import Epochs
from moodwatch.events import Assessment, Episode, Known, SelfReport
from moodwatch.experiments.bdnet.days import DEPRESSIVE_ONSET, MANIC_ONSET, label_days
from moodwatch.features import History
from moodwatch.metrics import STATES
from moodwatch.times import to_us


def day(number):
    return datetime(2025, 1, 1, tzinfo=UTC) + timedelta(number)


def episode(start, end=None, polarity="manic", known=0, name="one"):
    event = Episode(
        patient_id="p", episode_id=name, start=day(start), end=end and day(end), polarity=polarity
    )
    return Known(event, to_us(day(known)))


def labels_of(*episodes):
    """Row n is noon on day n. The patient reports on days 0 and 60."""
    reports = [Known(SelfReport(patient_id="p", time=day(n), mood=50), to_us(day(n))) for n in (0, 60)]
    return label_days(History("p", [*reports, *episodes], Epochs.joined([]), np.empty(0, np.int64)))


def where(flags):
    return np.flatnonzero(flags).tolist()


def test_the_seven_noons_before_an_onset_are_positive_however_late_it_was_confirmed():
    assert where(labels_of(episode(20, 30, known=45))["onset"] == MANIC_ONSET) == list(range(13, 20))


def test_an_episode_and_the_week_after_it_are_not_at_risk():
    assert where(~labels_of(episode(20, 30))["at_risk"]) == list(range(20, 37))


def test_the_state_is_that_of_seven_days_later():
    assert where(labels_of(episode(20, 30))["state"] == STATES.index("manic")) == list(range(13, 23))


def test_days_whose_week_was_not_followed_up_are_left_out_and_not_called_negative():
    assert len(labels_of()) == 53


def test_a_corrected_onset_replaces_the_first_report():
    labels = labels_of(episode(20, known=22), episode(18, 30, "depressive", known=30))
    assert where(labels["onset"]) == where(labels["onset"] == DEPRESSIVE_ONSET) == list(range(11, 18))


def test_an_episode_that_was_never_closed_ends_with_the_next():
    labels = labels_of(episode(10), episode(20, 30, "depressive", name="two"))
    assert where(~labels["at_risk"]) == list(range(10, 37))


def test_a_switch_in_an_episode_is_an_onset_to_foresee_but_no_day_at_risk():
    labels = labels_of(episode(5, 20, "depressive"), episode(20, 30, name="two"))
    assert where(labels["onset"] == MANIC_ONSET) == list(range(13, 20))
    assert not labels["at_risk"][13:20].any()


def test_a_day_learns_the_next_rating_and_never_one_already_made():
    rated = [Known(Assessment(patient_id="p", time=day(n), hamd=n), to_us(day(n))) for n in (10, 13)]
    assert np.nan_to_num(labels_of(*rated)["rating"][:14, 0]).tolist() == [0] * 3 + [10] * 7 + [13] * 3 + [0]
