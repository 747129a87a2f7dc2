"""Finds the network of diagnoses, and trains PsychoGraph-Net on it. See docs/models/comorbidity.md."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
