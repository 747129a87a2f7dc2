"""Best-effort de-identification of notes (docs/reference/notes.md), and whom a rejected record names."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
