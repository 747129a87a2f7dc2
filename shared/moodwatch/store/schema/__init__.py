"""The tables, a module an area. Times are microseconds since 1970 in UTC. A change needs a migration."""

from importlib import import_module
from pkgutil import iter_modules

from moodwatch.store.schema.base import metadata

# Erasure goes through `metadata`, so no table may depend on somebody having imported it.
for _area in iter_modules(__path__):
    import_module(f"{__name__}.{_area.name}")

__all__ = ["metadata"]
