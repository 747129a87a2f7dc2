"""What servers run as local processes have in common."""

import fcntl
import os
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import httpx


class UnavailableError(Exception):
    """This machine cannot run the server."""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, what, timeout_s=90, pause_s=0.2):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout_s} s for {what}")
        time.sleep(pause_s)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def installed(name, install_command):
    """A cached folder that `install_command(folder)` has filled."""
    # Not under the home folder, which PostgreSQL cannot enter when root runs it as "nobody".
    cache = Path(tempfile.gettempdir()) / f"moodwatch-servers-{os.getuid()}"
    cache.mkdir(mode=0o755, exist_ok=True)
    if cache.stat().st_uid != os.getuid():
        raise UnavailableError(f"{cache} belongs to another user")
    folder = cache / name
    folder.mkdir(exist_ok=True)
    with (folder / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # tests run in several processes
        if (folder / ".complete").exists():
            return folder
        try:
            subprocess.run(install_command(folder), check=True, capture_output=True, text=True)
        except FileNotFoundError as error:
            raise UnavailableError(f"{name} needs Docker or {error.filename}") from None
        except subprocess.CalledProcessError as error:
            raise UnavailableError(f"cannot fetch {name}: {(error.stdout + error.stderr)[-500:]}") from None
        (folder / ".complete").touch()
    return folder


def http_client(**options):
    """It keeps no connection open, so nothing has to close it."""
    return httpx.Client(limits=httpx.Limits(max_keepalive_connections=0), **options)
