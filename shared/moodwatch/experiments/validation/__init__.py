"""Checks of the features on public data. See docs/models/real-data.md."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
