"""cl_flotilla_split: one launch over many devices."""
import ctypes
from collections.abc import Sequence

import pyopencl as cl

from ._calls import Events, enqueue_in_group, handle, set_arg, size_t, size_ts, uint
from .placement import Access

SPLIT_WEIGHTS = 0x464C0040


def set_arg_slice(kernel: cl.Kernel, index: int, access: Access, stride: int, *, first: int = 0, halo_before: int = 0,
                  halo_after: int = 0) -> None:
    """Index i of the launch's last dimension owns the `stride` bytes at first + i * stride, and may read the halos."""
    set_arg("clSetKernelArgSliceFLOTILLA", kernel, index, ctypes.c_uint64(access),
            *map(size_t, (first, stride, halo_before, halo_after)))


def enqueue_split(queues: Sequence[cl.CommandQueue], kernel: cl.Kernel, global_size: Sequence[int],
                  local_size: Sequence[int] | None = None, *, global_offset: Sequence[int] | None = None,
                  weights: Sequence[float] | None = None, wait_for: Events = None) -> cl.Event:
    """Cuts a launch along its last dimension, in shares that follow the devices' speeds, or else `weights`."""
    if any(given is not None and len(given) != len(global_size) for given in (local_size, global_offset)):
        raise ValueError("local_size and global_offset must have as many dimensions as global_size")
    if weights is not None and len(weights) != len(queues):
        raise ValueError("there must be a weight for each queue")
    shares = (ctypes.c_float * len(queues))(*(() if weights is None else weights))
    ranges = map(size_ts, (global_offset, global_size, local_size))
    arguments = handle(kernel, cl.Kernel), uint(len(global_size)), *ranges
    return enqueue_in_group(queues, "clEnqueueSplitNDRangeKernelFLOTILLA", arguments, wait_for,
                            () if weights is None else (SPLIT_WEIGHTS, ctypes.addressof(shares)))
