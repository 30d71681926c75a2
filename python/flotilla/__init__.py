"""Flotilla's OpenCL extensions, on PyOpenCL's own queues, buffers, arrays, kernels and events.

Offsets and sizes are in bytes. A call that enqueues does not block, takes `wait_for` and returns an event.
Data is a buffer, an SVM object, a contiguous pyopencl.array.Array, whose events are waited for and added to, or a
place in one of those (`At`). The calls work in a program that `flotilla run` has started.
"""
from ._calls import Error
from ._data import At
from .collectives import (Op, all_gather, all_reduce, all_to_all, all_to_all_v, broadcast, gather, reduce,
                          reduce_scatter, scan, scatter)
from .placement import (Access, Place, device_free_memory, device_machine, device_rank, evict, place, residency,
                        set_arg_access, spanning_buffer)
from .shared import set_arg_shared, shared_array, touch
from .split import enqueue_split, set_arg_slice

__all__ = [
    "Access", "At", "Error", "Op", "Place", "all_gather", "all_reduce", "all_to_all", "all_to_all_v", "broadcast",
    "device_free_memory", "device_machine", "device_rank", "enqueue_split", "evict", "gather", "place", "reduce",
    "reduce_scatter", "residency", "scan", "scatter", "set_arg_access", "set_arg_shared", "set_arg_slice",
    "shared_array", "spanning_buffer", "touch",
]
