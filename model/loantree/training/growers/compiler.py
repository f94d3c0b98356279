"""Kernels as machine code. This is the only module that imports Numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numba import carray, njit, types  # type: ignore[attr-defined]
from numba.core import event
from numba.extending import intrinsic, overload

from loantree.training.growers import mode
from loantree.training.growers.kernels import Kernel, codes_at, numbers_at, signed, unsigned, view


class _Notice(event.Listener):
    def on_start(self, event: event.Event) -> None:
        mode.announce_compilation()

    def on_end(self, event: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())  # type: ignore[no-untyped-call]


def compile_kernel(kernel: Kernel) -> Callable[..., Any]:
    """It compiles on first use, releases the GIL, and keeps its machine code on disk."""
    function = kernel.linked(_compiled_form)
    function.__qualname__ += f"_{mode.edition()}"
    compiled = njit(nogil=True, error_model="numpy", forceinline=kernel.inline)(function)
    with suppress(RuntimeError):  # Neither the install folder nor the user's cache is writable.
        compiled.enable_caching()
    return compiled


def _compiled_form(used: object) -> object:
    if isinstance(used, Kernel):
        return used.compiled
    return np.uint32 if used is unsigned else np.int64 if used is signed else used


@intrinsic
def _pointer(context: Any, address: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(types.voidptr))

    return types.voidptr(types.intp), build


@overload(view)
def _view(array):  # type: ignore[no-untyped-def]
    return lambda array: array


@overload(numbers_at)
def _numbers_at(address, rows):  # type: ignore[no-untyped-def]
    return lambda address, rows: carray(_pointer(address), rows, np.float64)  # type: ignore


@overload(codes_at)
def _codes_at(address, rows):  # type: ignore[no-untyped-def]
    return lambda address, rows: carray(_pointer(address), rows, np.int16)  # type: ignore
