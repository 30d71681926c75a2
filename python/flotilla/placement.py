"""cl_flotilla_placement: where a buffer's bytes live."""
import ctypes
import enum
from collections.abc import Sequence
from typing import Any

import pyopencl as cl

from ._calls import Events, call, check, enqueue, handle, handles, loader, require_flotilla, set_arg, size_t, uint
from ._data import Data, arguments_of, arrays_in, pending_events, span_of

DEVICE_RANK, DEVICE_MACHINE, DEVICE_FREE_MEMORY = 0x464C0001, 0x464C0002, 0x464C0003
MEM_SPANNING = 0x464C0010


class Access(enum.IntEnum):
    """How a kernel uses a range."""
    READ = 1
    READ_WRITE = 2
    OVERWRITE = 4  # every byte is written, none read


class Place(enum.IntFlag):
    COPY = 0
    MOVE = 1  # every other copy is dropped
    PIN = 2  # never evicted for want of memory
    UNPIN = 4
    DISCARD = 8  # the content becomes undefined: storage only, no bytes move


def _device_info(device: cl.Device, name: int, answer: Any) -> Any:
    raw, size = handle(device, cl.Device), size_t(ctypes.sizeof(answer))
    require_flotilla(device, "clGetDeviceInfo")
    check("clGetDeviceInfo", loader.clGetDeviceInfo(raw, uint(name), size, ctypes.byref(answer), None))
    return answer.value


def device_rank(device: cl.Device) -> int:
    """The MPI rank that drives the device."""
    return int(_device_info(device, DEVICE_RANK, ctypes.c_uint32()))


def device_machine(device: cl.Device) -> str:
    return str(_device_info(device, DEVICE_MACHINE, ctypes.create_string_buffer(1024)).decode())


def device_free_memory(device: cl.Device) -> int:
    return int(_device_info(device, DEVICE_FREE_MEMORY, ctypes.c_uint64()))


def spanning_buffer(context: cl.Context, size: int, flags: int = cl.mem_flags.READ_WRITE) -> cl.Buffer:
    """A buffer that may be larger than any device, which holds only the ranges that it uses."""
    raw = handle(context, cl.Context)
    require_flotilla(context, "clCreateBufferWithProperties")
    create = loader["clCreateBufferWithProperties"]
    create.restype = ctypes.c_void_p
    status = ctypes.c_int32()
    made = create(raw, (ctypes.c_uint64 * 3)(MEM_SPANNING, 1, 0), ctypes.c_uint64(flags), size_t(size), None,
                  ctypes.byref(status))
    check("clCreateBufferWithProperties", status.value)
    return cl.Buffer.from_int_ptr(made, retain=False)


def _enqueue_on_range(name: str, queue: cl.CommandQueue, data: Data, offset: int, size: int | None,
                      rest: Sequence[Any], wait_for: Events) -> cl.Event:
    raw = handle(queue, cl.CommandQueue)
    span = span_of(queue.context, data)
    done = enqueue(queue, name, (raw, *arguments_of(span, offset, size), *rest),
                   [*(wait_for or ()), *pending_events([data])])
    for array in arrays_in([data]):
        array.add_event(done)
    return done


def place(queue: cl.CommandQueue, buffer: Data, devices: Sequence[cl.Device] | None = None, *, offset: int = 0,
          size: int | None = None, flags: Place = Place.COPY, wait_for: Events = None) -> cl.Event:
    """Makes a range, by default all from `offset` on, valid on each device, by default the queue's."""
    handle(queue, cl.CommandQueue)
    targets = [queue.device] if devices is None else devices
    return _enqueue_on_range("clEnqueuePlaceBufferFLOTILLA", queue, buffer, offset, size,
                             (uint(len(targets)), handles(targets, cl.Device), ctypes.c_uint64(flags)), wait_for)


def evict(queue: cl.CommandQueue, buffer: Data, *, offset: int = 0, size: int | None = None, discard: bool = False,
          wait_for: Events = None) -> cl.Event:
    """The queue's device unpins a range and gives it up. A sole copy stays in its machine's memory, or is discarded."""
    flags = ctypes.c_uint64(Place.DISCARD if discard else 0)
    return _enqueue_on_range("clEnqueueEvictBufferFLOTILLA", queue, buffer, offset, size, [flags], wait_for)


def residency(buffer: Data, device: cl.Device, *, offset: int = 0, size: int | None = None,
              context: cl.Context | None = None) -> int:
    """How many bytes of the range are valid on the device once the commands planned so far have run.

    An SVM object that is no array needs its `context`.
    """
    valid, span = ctypes.c_size_t(), span_of(context, buffer)
    if span.buffer is not None:
        call(span.buffer.context, "clGetBufferResidencyFLOTILLA", *arguments_of(span, offset, size),
             handle(device, cl.Device), ctypes.byref(valid))
    return valid.value


def set_arg_access(kernel: cl.Kernel, index: int, access: Access, offset: int, size: int) -> None:
    """Promises that the kernel touches only this range of a buffer argument, until that is set again.

    Calling a kernel sets its arguments, so launch it with pyopencl.enqueue_nd_range_kernel.
    """
    set_arg("clSetKernelArgAccessFLOTILLA", kernel, index, ctypes.c_uint64(access), size_t(offset), size_t(size))
