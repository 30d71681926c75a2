"""cl_flotilla_shared_memory: NumPy arrays that kernels use too."""
import ctypes
import math
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import DTypeLike, NDArray

from ._calls import call, check, function, handle, set_arg, size_t
from .placement import Access


def shared_array(context: cl.Context, shape: int | Sequence[int], dtype: DTypeLike) -> NDArray[Any]:
    """An array that the host may touch whenever no unfinished kernel uses it. It is freed with its last view."""
    extents = tuple(shape) if isinstance(shape, Sequence) else (shape,)
    size = math.prod(size_t(extent).value for extent in extents) * np.dtype(dtype).itemsize
    raw, status = handle(context, cl.Context), ctypes.c_int32()
    address = function(context, "clSharedAllocFLOTILLA", ctypes.c_void_p)(raw, None, size_t(size), ctypes.byref(status))
    check("clSharedAllocFLOTILLA", status.value)
    memory = (ctypes.c_char * size).from_address(address)
    # Not at exit, when other exit handlers may yet read the array.
    weakref.finalize(memory, call, context, "clSharedFreeFLOTILLA", raw, ctypes.c_void_p(address)).atexit = False
    return np.frombuffer(memoryview(memory), dtype).reshape(extents)


def _start(array: NDArray[Any]) -> ctypes.c_void_p:
    if not isinstance(array, np.ndarray):
        raise TypeError(f"expected an array from shared_array, not {type(array).__name__}")
    if not array.flags.forc:
        raise ValueError("a view of a shared array must be contiguous here")
    return ctypes.c_void_p(array.ctypes.data)


def set_arg_shared(kernel: cl.Kernel, index: int, array: NDArray[Any]) -> None:
    """Passes a shared array, or a view of one whose start is aligned as a sub-buffer's."""
    set_arg("clSetKernelArgSharedFLOTILLA", kernel, index, _start(array))


def touch(context: cl.Context, array: NDArray[Any], access: Access = Access.READ_WRITE) -> None:
    """Makes a shared array, or a view, fit for system calls (`tofile`, `readinto`) until the next command uses it."""
    raw = handle(context, cl.Context)
    call(context, "clSharedTouchFLOTILLA", raw, _start(array), size_t(array.nbytes), ctypes.c_uint64(access))
