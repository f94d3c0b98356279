"""The inner loops, which run compiled for a large table and as plain Python for a small one.

Compiling takes many seconds, and even loading Numba takes longer than a small table does.

A kernel must give the same result both ways, to the last bit. Uncompiled, its arrays are
memoryviews, whose items are Python's own numbers: those are several times as fast as NumPy's, and
do not overflow where a compiled one would widen. So a kernel only measures, indexes and slices an
array, passes each new one through `view`, and takes `exp` and `log` from `math`.
"""

import ctypes
from collections.abc import Callable
from functools import cached_property, update_wrapper
from time import thread_time
from types import FunctionType
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from loantree.training.growers import mode
from loantree.values.column import Floats

Function = TypeVar("Function", bound=Callable[..., Any])
Array = TypeVar("Array", bound=NDArray[Any])


class Kernel:
    """Runs as `mode` says. The kernels that it calls run the same way."""

    def __init__(self, function: Callable[..., Any], *, inline: bool = False) -> None:
        self.function, self.inline = function, inline
        update_wrapper(self, function)

    def __call__(self, *arguments: Any) -> Any:
        if mode.compiled:
            return self.compiled(*arguments)
        start = thread_time()
        result = self.plain(*map(_as_views, arguments))
        mode.spent(thread_time() - start)
        return _as_arrays(result)

    @cached_property
    def plain(self) -> Callable[..., Any]:
        return self.linked(_plain_form)

    @cached_property
    def compiled(self) -> Callable[..., Any]:
        from loantree.training.growers.compiler import compile_kernel

        return compile_kernel(self)

    def linked(self, form: Callable[[object], object]) -> FunctionType:
        """A copy of the function that sees the `form` of each global that it uses."""
        code, names = self.function.__code__, self.function.__globals__
        used = {name: form(names[name]) for name in code.co_names if name in names}
        return FunctionType(code, names | used, argdefs=self.function.__defaults__)


def kernel(function: Function) -> Function:
    return cast(Function, Kernel(function))


def small_kernel(function: Function) -> Function:
    """A kernel that is copied into the loops that call it."""
    return cast(Function, Kernel(function, inline=True))


def view(array: Array) -> Array:
    """A new array in the form that kernels use. Compiled, that is the array itself."""
    return cast(Array, array.data)


def unsigned(number: float) -> int:
    """Compiled, a `np.uint32`, which as an index needs no check for being negative."""
    return int(number)


def signed(number: int) -> int:
    """Compiled, a `np.int64`. A kernel is compiled again for each literal that it is given."""
    return number


def numbers_at(address: int, rows: int) -> Floats:
    """Columns are passed by address, as Numba would compile anew for each length of a tuple."""
    return cast(Floats, _memory_at(address, 8 * rows).cast("d"))


def codes_at(address: int, rows: int) -> NDArray[np.int16]:
    return cast(NDArray[np.int16], _memory_at(address, 2 * rows).cast("h"))


def _memory_at(address: int, size: int) -> memoryview:
    return memoryview((ctypes.c_char * size).from_address(address)).cast("B")


def _plain_form(used: object) -> object:
    if isinstance(used, Kernel):
        return used.plain
    return int if used is unsigned else _as_views(used)


def _as_views(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.data
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(_as_views, value))
    return value.item() if isinstance(value, np.generic) else value


def _as_arrays(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(_as_arrays, value))
    return np.asarray(value) if isinstance(value, memoryview) else value
