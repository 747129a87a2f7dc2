"""Takes alerts to people and to the health record. See docs/reference/paging.md."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
