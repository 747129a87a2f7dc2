"""One store for SQLite, PostgreSQL and TimescaleDB. Every write can be repeated without harm."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
