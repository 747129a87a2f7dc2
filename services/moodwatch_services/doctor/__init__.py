"""The checks of `moodwatch doctor`. They only read, and what they say names no patient and no secret."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
