"""Calls C functions through the ICD loader that PyOpenCL uses."""
import ctypes
import functools
import operator
from collections.abc import Sequence
from typing import Any

import pyopencl as cl

Events = Sequence[cl.Event] | None

HOW_TO_START = "this is not Flotilla's platform: start the program with `flotilla run -- python3 PROGRAM`"

# A look-up in a library also searches the libraries that it needs.
loader = ctypes.CDLL(cl._cl.__file__)
loader.clGetExtensionFunctionAddressForPlatform.restype = ctypes.c_void_p


class Error(cl.Error):  # type: ignore[misc]
    """An extension call failed. `code` is its OpenCL status."""
    code = 0
    routine = ""

    def __init__(self, routine: str, code: int, hint: str = "FLOTILLA_LOG=1 gives the reason") -> None:
        super().__init__(routine, code, hint)
        self.routine, self.code = routine, code

    def __str__(self) -> str:
        return f"{self.routine} failed: {cl.status_code.to_string(self.code, 'status %d')} ({self.args[2]})"


def check(routine: str, status: int) -> None:
    if status != 0:
        raise Error(routine, status)


def handle(value: Any, kind: type[Any]) -> ctypes.c_void_p:
    if not isinstance(value, kind):
        raise TypeError(f"expected a pyopencl.{kind.__name__}, not {type(value).__name__}")
    return ctypes.c_void_p(value.int_ptr)


def handles(values: Sequence[Any], kind: type[Any]) -> "ctypes.Array[ctypes.c_void_p] | None":
    return (ctypes.c_void_p * len(values))(*(handle(value, kind) for value in values)) if values else None


def size_t(value: int) -> ctypes.c_size_t:
    if not 0 <= operator.index(value) < 2**64:
        raise ValueError(f"{value} cannot be a size or an offset")
    return ctypes.c_size_t(value)


def size_ts(values: Sequence[int] | None) -> "ctypes.Array[ctypes.c_size_t] | None":
    return None if values is None else (ctypes.c_size_t * len(values))(*map(size_t, values))


def uint(value: int) -> ctypes.c_uint32:
    if not 0 <= operator.index(value) < 2**32:
        raise ValueError(f"{value} cannot be an index or a count")
    return ctypes.c_uint32(value)


@functools.cache
def platform_function(platform: int, name: str, result: Any) -> Any:
    address = loader.clGetExtensionFunctionAddressForPlatform(ctypes.c_void_p(platform), name.encode())
    if not address:
        raise Error(name, cl.status_code.INVALID_PLATFORM, HOW_TO_START)
    return ctypes.CFUNCTYPE(result)(address)  # it has no argument types, so each argument comes as a ctypes value


def require_flotilla(owner: cl.Context | cl.Device, routine: str) -> None:
    device = owner.devices[0] if isinstance(owner, cl.Context) else owner
    if device.platform.name != "Flotilla":
        raise Error(routine, cl.status_code.INVALID_PLATFORM, HOW_TO_START)


def function(context: cl.Context, name: str, result: Any = ctypes.c_int32) -> Any:
    return platform_function(context.devices[0].platform.int_ptr, name, result)


def call(context: cl.Context, name: str, *arguments: Any) -> None:
    check(name, function(context, name)(*arguments))


def set_arg(name: str, kernel: cl.Kernel, index: int, *arguments: Any) -> None:
    raw = handle(kernel, cl.Kernel)
    call(kernel.context, name, raw, uint(index), *arguments)


def enqueue(queue: cl.CommandQueue, name: str, arguments: Sequence[Any], wait_for: Events) -> cl.Event:
    event, waits = ctypes.c_void_p(), list(wait_for or ())
    call(queue.context, name, *arguments, uint(len(waits)), handles(waits, cl.Event), ctypes.byref(event))
    return cl.Event.from_int_ptr(event.value, retain=False)


def enqueue_in_group(queues: Sequence[cl.CommandQueue], name: str, arguments: Sequence[Any], wait_for: Events,
                     properties: Sequence[int] = ()) -> cl.Event:
    if not queues:
        raise ValueError("there must be a queue")
    group = uint(len(queues)), handles(queues, cl.CommandQueue), (ctypes.c_uint64 * (len(properties) + 1))(*properties)
    return enqueue(queues[0], name, (*group, *arguments), wait_for)
