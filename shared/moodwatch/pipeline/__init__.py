"""The stages from an event to an alert, their order, and replay.

Each stage is a function from the store and a batch to new events. Every runner calls these same ones.
No stage's output depends on how its input was batched, or on when a worker got to it.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
