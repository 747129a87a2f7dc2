from contextlib import contextmanager

import pytest

from moodwatch.store import open_embedded, open_postgres
from tests.console.clinic import Clinic
from tests.servers.timescale import new_database


@contextmanager
def _clinic(store, access_store):
    clinic = Clinic(store, access_store)
    clinic.hire()
    with clinic.serving():
        yield clinic
    store.dispose()
    access_store.dispose()


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clinic")
    with _clinic(open_embedded(folder), open_embedded(folder / "console")) as embedded:
        yield embedded


@pytest.fixture(scope="module", params=["sqlite", "timescale"])
def either_clinic(request):
    if request.param == "sqlite":
        yield request.getfixturevalue("clinic")
    else:
        store = open_postgres(new_database(request.getfixturevalue("timescale")))
        with _clinic(store, store) as deployed:
            yield deployed
