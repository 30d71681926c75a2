"""cl_flotilla_collectives: MPI's collectives. Participant i is queues[i] with src[i] and dst[i].

A single destination lands on the device of queues[0].
"""
import ctypes
import enum
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import DTypeLike

from ._calls import Events, enqueue_in_group, size_t, size_ts, uint
from ._data import Data, Span, arguments_of, arrays_in, pending_events, span_of

ELEMENT_TYPES = {np.dtype(name): 0x464C0020 + index for index, name in enumerate(
    ("int32", "uint32", "int64", "uint64", "float32", "float64", "complex64", "complex128"))}


class Op(enum.IntEnum):
    SUM = 0x464C0030
    PRODUCT = 0x464C0031
    MIN = 0x464C0032
    MAX = 0x464C0033


Queues = Sequence[cl.CommandQueue]


class _BufferAt(ctypes.Structure):
    _fields_ = [("buffer", ctypes.c_void_p), ("offset", ctypes.c_size_t)]


def _enqueue(name: str, queues: Queues, src: Sequence[Data | None], src_sizes: list[int], dst: Sequence[Data | None],
             dst_sizes: list[int], amount: Sequence[Any], wait_for: Events) -> cl.Event:
    context = queues[0].context if queues else None
    places, spans = [], []  # the spans keep the buffers over SVM alive
    for role, entries, sizes in ("src", src, src_sizes), ("dst", dst, dst_sizes):
        if len(entries) != len(sizes):
            raise ValueError(f"{role} must have {len(sizes)} entries for {len(queues)} queues, not {len(entries)}")
        spans.append([Span(None, 0, 0) if data is None else span_of(context, data) for data in entries])
        places.append((_BufferAt * len(sizes))(*(_BufferAt(*arguments_of(span, 0, size)[:2])
                                                 for span, size in zip(spans[-1], sizes))))
    done = enqueue_in_group(queues, f"clEnqueue{name}BufferFLOTILLA", (*places, *amount),
                            [*(wait_for or ()), *pending_events((*src, *dst))])
    for array in arrays_in(dst):
        array.add_event(done)
    return done


def broadcast(queues: Queues, src: Data, dst: Sequence[Data], size: int, *, wait_for: Events = None) -> cl.Event:
    """Every dst gets the source's `size` bytes."""
    return _enqueue("Broadcast", queues, [src], [size], dst, [size] * len(queues), [size_t(size)], wait_for)


def scatter(queues: Queues, src: Data, dst: Sequence[Data], size_each: int, *, wait_for: Events = None) -> cl.Event:
    """dst[i] gets block i of the source."""
    blocks = [size_each] * len(queues)
    return _enqueue("Scatter", queues, [src], [sum(blocks)], dst, blocks, [size_t(size_each)], wait_for)


def gather(queues: Queues, src: Sequence[Data], dst: Data, size_each: int, *, wait_for: Events = None) -> cl.Event:
    """Block i of the destination gets src[i]."""
    blocks = [size_each] * len(queues)
    return _enqueue("Gather", queues, src, blocks, [dst], [sum(blocks)], [size_t(size_each)], wait_for)


def all_gather(queues: Queues, src: Sequence[Data], dst: Sequence[Data], size_each: int, *,
               wait_for: Events = None) -> cl.Event:
    """Block i of every dst gets src[i]."""
    blocks = [size_each] * len(queues)
    return _enqueue("AllGather", queues, src, blocks, dst, [sum(blocks)] * len(queues), [size_t(size_each)], wait_for)


def all_to_all(queues: Queues, src: Sequence[Data], dst: Sequence[Data], size_each: int, *,
               wait_for: Events = None) -> cl.Event:
    """Block i of dst[j] gets block j of src[i]."""
    wholes = [size_each * len(queues)] * len(queues)
    return _enqueue("AllToAll", queues, src, wholes, dst, wholes, [size_t(size_each)], wait_for)


def all_to_all_v(queues: Queues, src: Sequence[Sequence[Data | None]], dst: Sequence[Sequence[Data | None]],
                 sizes: Sequence[Sequence[int]], *, wait_for: Events = None) -> cl.Event:
    """Entry [i][j] of each table is the block from i to j. One of size 0 may have None for its data."""
    def flat(table: Sequence[Sequence[Any]]) -> list[Any]:
        if [len(row) for row in table] != [len(queues)] * len(queues):
            raise ValueError("src, dst and sizes must have a row and a column for each queue")
        return [entry for row in table for entry in row]

    blocks = flat(sizes)
    return _enqueue("AllToAllV", queues, flat(src), blocks, flat(dst), blocks, [size_ts(blocks)], wait_for)


def _reduction(name: str, queues: Queues, src: Sequence[Data], src_blocks: int, dst: Sequence[Data], results: int,
               elements: int, dtype: DTypeLike, op: Op, wait_for: Events) -> cl.Event:
    element = np.dtype(dtype)
    if element not in ELEMENT_TYPES:
        raise TypeError(f"cannot reduce {element}, only {', '.join(map(str, ELEMENT_TYPES))}")
    if element.kind == "c" and op in (Op.MIN, Op.MAX):
        raise TypeError("complex numbers have no minimum or maximum")
    if any(array.dtype != element for array in arrays_in((*src, *dst))):
        raise TypeError(f"every array must hold {element}")
    size = elements * element.itemsize
    return _enqueue(name, queues, src, [size * src_blocks] * len(queues), dst, [size] * results,
                    [size_t(elements), uint(ELEMENT_TYPES[element]), uint(Op(op))], wait_for)


def reduce(queues: Queues, src: Sequence[Data], dst: Data, elements: int, dtype: DTypeLike, op: Op = Op.SUM, *,
           wait_for: Events = None) -> cl.Event:
    """The destination gets the elementwise reduction of all sources."""
    return _reduction("Reduce", queues, src, 1, [dst], 1, elements, dtype, op, wait_for)


def all_reduce(queues: Queues, src: Sequence[Data], dst: Sequence[Data], elements: int, dtype: DTypeLike,
               op: Op = Op.SUM, *, wait_for: Events = None) -> cl.Event:
    """Every dst gets the elementwise reduction of all sources."""
    return _reduction("AllReduce", queues, src, 1, dst, len(queues), elements, dtype, op, wait_for)


def reduce_scatter(queues: Queues, src: Sequence[Data], dst: Sequence[Data], elements: int, dtype: DTypeLike,
                   op: Op = Op.SUM, *, wait_for: Events = None) -> cl.Event:
    """Each source has a block of `elements` for each queue; dst[i] gets the reduction of their blocks i."""
    return _reduction("ReduceScatter", queues, src, len(queues), dst, len(queues), elements, dtype, op, wait_for)


def scan(queues: Queues, src: Sequence[Data], dst: Sequence[Data], elements: int, dtype: DTypeLike, op: Op = Op.SUM, *,
         wait_for: Events = None) -> cl.Event:
    """dst[i] gets the reduction of src[0] to src[i]."""
    return _reduction("Scan", queues, src, 1, dst, len(queues), elements, dtype, op, wait_for)
