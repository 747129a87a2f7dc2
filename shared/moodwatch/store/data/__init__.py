"""The pipeline's data: what came in, what the stages made of it, and their bookkeeping."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
