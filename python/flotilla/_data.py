"""What the calls take for memory, and its place in a buffer."""
import ctypes
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import pyopencl as cl
from pyopencl.array import Array

from ._calls import check, handle, loader, require_flotilla, size_t


class At(NamedTuple):
    """A place in a buffer, an array or SVM."""
    buffer: cl.Buffer | cl.SVMPointer | Array
    offset: int = 0


Data: TypeAlias = cl.Buffer | cl.SVMPointer | Array | At


class Span(NamedTuple):
    """The bytes of some data. An empty array has no buffer."""
    buffer: cl.Buffer | None
    offset: int
    size: int


def _buffer_over(context: cl.Context | None, svm: cl.SVMPointer) -> cl.Buffer:
    """Such a buffer is the allocation's own bytes under another name."""
    if context is None:
        raise TypeError("SVM does not tell its context, so give that too")
    require_flotilla(context, "clCreateBuffer")
    create = loader["clCreateBuffer"]
    create.restype = ctypes.c_void_p
    status = ctypes.c_int32()
    made = create(handle(context, cl.Context), ctypes.c_uint64(cl.mem_flags.USE_HOST_PTR), size_t(svm.size),
                  ctypes.c_void_p(svm.svm_ptr), ctypes.byref(status))
    check("clCreateBuffer", status.value)
    buffer = cl.Buffer.from_int_ptr(made, retain=False)
    if not buffer.get_info(cl.mem_info.USES_SVM_POINTER):
        raise ValueError("this pyopencl.SVM wraps ordinary memory, and not that of an SVM allocation")
    return buffer


def span_of(context: cl.Context | None, data: Data) -> Span:
    if isinstance(data, At):
        whole = span_of(context, data.buffer)
        if size_t(data.offset).value > whole.size:
            raise ValueError(f"the offset {data.offset} lies past the end of {whole.size} bytes")
        return Span(whole.buffer, whole.offset + data.offset, whole.size - data.offset)
    if isinstance(data, Array):
        if not data.flags.forc:
            raise ValueError("an array must be contiguous")
        base = None if data.base_data is None else span_of(data.context, data.base_data).buffer
        return Span(base, data.offset, data.nbytes)
    if isinstance(data, cl.SVMPointer):
        return Span(_buffer_over(context, data) if data.size else None, 0, data.size)
    handle(data, cl.MemoryObjectHolder)
    return Span(data, 0, data.size)


def arguments_of(span: Span, offset: int, size: int | None) -> tuple[Any, ...]:
    """The buffer, the offset and the size of a part of a span, by default all from `offset` on."""
    size_t(offset)
    size = span.size - offset if size is None else size
    # The runtime knows only the buffer, which may go on past an array.
    if span.buffer is not None and span.size < offset + size <= span.buffer.size - span.offset:
        raise ValueError(f"the data must have {offset + size} bytes, and not {span.size}")
    raw = ctypes.c_void_p() if span.buffer is None else handle(span.buffer, cl.MemoryObjectHolder)
    return raw, size_t(span.offset + offset), size_t(size)


def arrays_in(entries: Iterable[Data | None]) -> list[Array]:
    inner = (entry.buffer if isinstance(entry, At) else entry for entry in entries)
    return [data for data in inner if isinstance(data, Array)]


def pending_events(entries: Iterable[Data | None]) -> list[cl.Event]:
    return [event for array in arrays_in(entries) for event in array.events]
