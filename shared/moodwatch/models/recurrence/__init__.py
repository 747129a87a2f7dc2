"""The risk of a new episode within twelve months, from the episode history. See docs/models/recurrence.md."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
