"""The one way in which this package compiles a loop."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

# Sums may be reordered, which lets them use vector instructions. NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract"}


class compiled(Generic[P, R]):
    """Load numba and compile on first use, and keep the result on disk.

    Division by zero gives NaN or infinity. Hot loops index with `np.uint64`: a signed index may be negative,
    and that check stops vectorization.
    """

    def __init__(self, function: Callable[P, R]) -> None:
        self._function = function

    def __call__(self, *arguments: P.args, **named: P.kwargs) -> R:
        result: R = self._dispatcher(*arguments, **named)
        return result

    @property
    def _numba_type_(self) -> Any:
        """Lets one compiled loop call another."""
        return self._dispatcher._numba_type_

    @cached_property
    def _dispatcher(self) -> Any:
        from numba import njit

        jit = partial(njit, nogil=True, error_model="numpy", fastmath=_FAST_MATH, no_cfunc_wrapper=True)
        try:
            return jit(cache=True)(self._function)
        except RuntimeError:  # neither the package's folder nor the user's cache can be written to
            return jit()(self._function)
