from functools import partial

import pytest

from moodwatch.experiments.bdnet import days


@pytest.fixture
def read_as(monkeypatch):
    """Changes how training reads each patient's history. So few patients need no worker process."""
    return partial(monkeypatch.setattr, days, "study_history")
