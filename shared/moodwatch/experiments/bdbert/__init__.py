"""BD-BERT: the recipe that adapts a text encoder to a site's notes. See docs/models/bdbert.md."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
