"""The tests' servers and installation, for benchmarks that need the real thing."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

from tests import timelines
from tests.models.recurrence.studies import write_cohort
from tests.servers import radar
from tests.servers.kafka import LocalKafka
from tests.servers.receiver import Receiver
from tests.servers.site import Site
from tests.servers.system import System
from tests.servers.timescale import LocalTimescale
from tests.timelines import outcome, without_paging

__all__ = [
    "LocalKafka",
    "LocalTimescale",
    "Receiver",
    "Site",
    "System",
    "outcome",
    "radar",
    "timelines",
    "without_paging",
    "write_cohort",
]
