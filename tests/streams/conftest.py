import pytest

from moodwatch.store.database import open_postgres
from tests.servers.timescale import new_database
from tests.streams.bench import Bench


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path / "data")


@pytest.fixture(params=["sqlite", "timescale"])
def any_bench(request, tmp_path):
    """On each kind of store."""
    if request.param == "sqlite":
        yield Bench(tmp_path / "data")
    else:
        yield Bench(store := open_postgres(new_database(request.getfixturevalue("timescale"))))
        store.dispose()
