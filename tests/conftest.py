import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from sqlalchemy import Engine, event

from moodwatch.store import open_postgres
from tests.bench import Bench
from tests.servers import choice as servers
from tests.servers.processes import UnavailableError
from tests.servers.system import System
from tests.servers.timescale import new_database

pytest_plugins = ["tests.trained"]
NO_REAL_DATA = "MOODWATCH_TEST_DATA does not name a folder of real recordings"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real recordings, which may not be redistributed."""
    folder = os.environ.get("MOODWATCH_TEST_DATA")
    if not folder:
        pytest.skip(NO_REAL_DATA)
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def moodwatch_cli():
    """Runs the installed command as a user would."""

    def run(*arguments, **options):
        command = [Path(sys.executable).with_name("moodwatch"), *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=False, **options)

    return run


@pytest.fixture(scope="session", autouse=True)
def _own_cache(tmp_path_factory):
    """Tests neither read nor fill the user's cache of embeddings. Downloaded models are still shared."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", os.environ.get("HF_HOME") or str(cache / "huggingface"))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-gpu", "--no-pings"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=quiet)


def _server(opener):
    try:
        with opener() as address:
            yield address
    except UnavailableError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def kafka():
    yield from _server(servers.kafka_brokers)


@pytest.fixture(scope="session")
def timescale():
    yield from _server(servers.timescale_url)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI, whatever a test needs must be there. Only the real recordings cannot be installed."""
    report = yield
    if os.environ.get("CI") and report.skipped and NO_REAL_DATA not in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = f"a skip fails in CI: {report.longrepr}"
    return report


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


@pytest.fixture
def system(kafka, timescale):
    with System.deployed(kafka, timescale) as deployed:
        yield deployed


_ENGINES = set()
event.listen(Engine, "engine_connect", lambda db: db.dialect.name == "postgresql" and _ENGINES.add(db.engine))


@pytest.fixture(autouse=True)
def _no_connection_left_open():
    """Or it would be reported in whichever later test collects the garbage."""
    yield
    while _ENGINES:
        _ENGINES.pop().dispose()
