"""Cuts work into pieces that bound its memory."""

from collections.abc import Iterator
from typing import Protocol, Self, TypeVar


class _Sliceable(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice, /) -> Self: ...


ItemsT = TypeVar("ItemsT", bound=_Sliceable)


def in_batches(items: ItemsT, size: int) -> Iterator[ItemsT]:
    return (items[first : first + size] for first in range(0, len(items), size))
