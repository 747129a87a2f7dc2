"""Turns an OMOP CDM 5.3 or 5.4 database into a study. See docs/reference/omop.md."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
