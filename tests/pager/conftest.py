import socket
from contextlib import ExitStack

import pytest

from moodwatch.store import open_embedded, open_postgres
from tests.servers.receiver import Receiver
from tests.servers.site import Site
from tests.servers.timescale import new_database


@pytest.fixture(autouse=True)
def _nothing_leaves_this_machine(monkeypatch):
    """Every name is this machine's, and there is no proxy."""
    look_up = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest, **named: look_up("127.0.0.1", *rest, **named))
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "*")


@pytest.fixture
def site(tmp_path):
    return Site(open_embedded(tmp_path / "data"))


@pytest.fixture(params=["sqlite", "timescale"])
def either_site(request):
    if request.param == "sqlite":
        yield request.getfixturevalue("site")
    else:
        store = open_postgres(new_database(request.getfixturevalue("timescale")))
        yield Site(store)
        store.dispose()


@pytest.fixture
def receiver():
    with ExitStack() as stack:
        yield lambda *script, **options: stack.enter_context(Receiver(*script, **options))
