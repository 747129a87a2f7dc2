"""PsychoGraph-Net: the network of diagnoses, and a model of each admission's part of it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
