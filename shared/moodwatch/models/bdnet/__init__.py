"""BD-Net: the coming week's mood state and risk of an onset. See docs/models/bdnet.md."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
