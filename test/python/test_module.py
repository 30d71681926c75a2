"""The Python module passes each argument to the right place. Run under `flotilla run -n 3 --device-memory 16M`."""
import ctypes
import gc
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyopencl as cl
import pyopencl.array
import pyopencl.tools
import pytest

import flotilla
from flotilla import Access, At, Op, Place

MiB = 1 << 20
CONTEXT = cl.Context(cl.get_platforms()[0].get_devices())
DEVICES = CONTEXT.devices
QUEUES = [cl.CommandQueue(CONTEXT, device) for device in DEVICES]
N = len(QUEUES)
PROGRAM = cl.Program(CONTEXT, """
kernel void add(global int* x, int n) { x[get_global_id(0)] += n; }
kernel void neighbours(global const int* in, global int* out) {
    size_t i = get_global_id(0);
    out[i] = in[i - 1] + in[i + 1];
}""").build()


def on_devices(rows):
    return [cl.array.to_device(queue, np.ascontiguousarray(row)) for queue, row in zip(QUEUES, rows)]


def table(columns, dtype=np.int32):
    return np.random.default_rng(columns).integers(1, 9, (N, columns)).astype(dtype)


def blank(columns, dtype=np.int32):
    return on_devices(np.zeros((N, columns), dtype))


def fetched(arrays):
    return [array.get().tolist() for array in arrays]


def residencies(buffer):
    return [flotilla.residency(buffer, device) for device in DEVICES]


def test_the_constants_are_the_headers():
    header = (Path(__file__).parents[2] / "include/CL/cl_ext_flotilla.h").read_text()
    values = {name: int(hexadecimal, 16) if hexadecimal else 1 << int(bit)
              for name, hexadecimal, bit in re.findall(r"#define CL_(\w+)_FLOTILLA (?:(0x\w+)|\(1 << (\d)\))", header)}
    for prefix, members in ("ACCESS", Access), ("PLACE", Place), ("REDUCE", Op):
        assert {f"{prefix}_{each.name}": each.value for each in members if each} == {
            name: value for name, value in values.items() if name.startswith(prefix)}


def test_devices_tell_where_they_are():
    assert [flotilla.device_rank(device) for device in DEVICES] == [1, 2, 3]
    assert socket.gethostname().startswith(flotilla.device_machine(DEVICES[0]))
    assert 0 < flotilla.device_free_memory(DEVICES[0]) <= 16 * MiB


def test_ranges_are_placed_moved_and_evicted():
    values = np.arange(1024, dtype=np.int32)
    x = cl.array.to_device(QUEUES[0], values)
    flotilla.place(QUEUES[0], x.data, flags=Place.MOVE)
    flotilla.place(QUEUES[0], x.data, DEVICES[1:], offset=1024, size=512)
    assert residencies(x.data) == [4096, 512, 512]
    assert flotilla.residency(x.data, DEVICES[1], offset=1280) == 256
    moved = flotilla.place(QUEUES[2], x.data, flags=Place.MOVE | Place.PIN)
    assert residencies(x.data) == [0, 0, 4096]
    flotilla.evict(QUEUES[2], x.data, offset=96, wait_for=[moved]).wait()
    assert residencies(x.data) == [0, 0, 96]
    assert np.array_equal(x.get(), values)


def test_a_spanning_buffer_is_larger_than_a_device():
    large = flotilla.spanning_buffer(CONTEXT, 64 * MiB)
    end = large.get_sub_region(64 * MiB - 4096, 4096)
    values = np.arange(1024, dtype=np.int32)
    cl.enqueue_copy(QUEUES[1], end, values)
    PROGRAM.add(QUEUES[1], (1024,), (1,), end, np.int32(5))
    got = np.empty_like(values)
    cl.enqueue_copy(QUEUES[1], got, end)
    assert np.array_equal(got, values + 5)


def test_a_promise_moves_only_its_range():
    x = cl.array.to_device(QUEUES[0], np.zeros(1024, np.int32))
    add = PROGRAM.add
    add.set_args(x.data, np.int32(1))
    flotilla.set_arg_access(add, 0, Access.READ_WRITE, 0, 40)
    cl.enqueue_nd_range_kernel(QUEUES[1], add, (10,), (1,)).wait()
    assert flotilla.residency(x.data, DEVICES[1]) == 40
    assert x.get().tolist() == [1] * 10 + [0] * 1014


def test_collectives_that_move_blocks():
    values = table(2 * N)
    src = on_devices(values)
    flotilla.broadcast(QUEUES, src[1][2:], dst := blank(3), 12)
    assert fetched(dst) == [values[1, 2:5].tolist()] * N
    flotilla.scatter(QUEUES, src[2].data, dst := blank(2), 8)
    assert fetched(dst) == values[2].reshape(N, 2).tolist()
    flotilla.gather(QUEUES, [At(array.data, 4) for array in src], one := blank(N)[0], 4)
    assert one.get().tolist() == values[:, 1].tolist()
    flotilla.all_gather(QUEUES, src, dst := blank(2 * N), 8)
    assert fetched(dst) == [values[:, :2].ravel().tolist()] * N
    flotilla.all_to_all(QUEUES, src, dst := blank(2 * N), 8)
    assert fetched(dst) == values.reshape(N, N, 2).swapaxes(0, 1).reshape(N, -1).tolist()


def test_all_to_all_v_leaves_out_empty_blocks():
    values = table(N)
    src, dst = on_devices(values), blank(N)
    flotilla.all_to_all_v(QUEUES, [[src[i][j:] if i < j else None for j in range(N)] for i in range(N)],
                          [[dst[j][i:] if i < j else None for j in range(N)] for i in range(N)],
                          [[4 * (i < j) for j in range(N)] for i in range(N)])
    assert fetched(dst) == np.triu(values, 1).T.tolist()


@pytest.mark.parametrize("dtype, op, ufunc", [
    (np.int32, Op.MIN, np.minimum), (np.uint32, Op.MIN, np.minimum), (np.int64, Op.MAX, np.maximum),
    (np.uint64, Op.MAX, np.maximum), (np.float32, Op.PRODUCT, np.multiply), (np.float64, Op.SUM, np.add),
    (np.complex64, Op.PRODUCT, np.multiply), (np.complex128, Op.SUM, np.add)])
def test_reductions(dtype, op, ufunc):
    values = (table(2 * N) - 4).astype(dtype)
    if np.iscomplexobj(values):
        values.imag = table(2 * N)[::-1]
    src, whole = on_devices(values), ufunc.reduce(values)
    flotilla.reduce(QUEUES, src, one := blank(2 * N, dtype)[0], 2 * N, dtype, op)
    assert one.get().tolist() == whole.tolist()
    flotilla.reduce_scatter(QUEUES, src, dst := blank(2, dtype), 2, dtype, op)
    assert fetched(dst) == whole.reshape(N, 2).tolist()
    flotilla.scan(QUEUES, src, dst := blank(2 * N, dtype), 2 * N, dtype, op)
    assert fetched(dst) == ufunc.accumulate(values).tolist()
    flotilla.all_reduce(QUEUES, src, src, 2 * N, dtype, op)
    assert fetched(src) == [whole.tolist()] * N


def test_arrays_and_svm_stand_for_buffers():
    values = table(8)
    pools = [cl.tools.SVMPool(cl.tools.SVMAllocator(CONTEXT, queue=queue)) for queue in QUEUES]
    arrays = [cl.array.to_device(*each) for each in zip(QUEUES, values, pools)]
    flotilla.all_reduce(QUEUES, parts := [array[1:] for array in arrays], parts, 7, np.int32)
    assert fetched(arrays) == [[row[0], *values.sum(0)[1:]] for row in values]

    plain = cl.SVM(cl.csvm_empty(CONTEXT, 2 * N, np.int32))
    flotilla.gather(QUEUES, arrays, At(plain, 4 * N), 4)
    assert flotilla.residency(plain, DEVICES[0], offset=4 * N, context=CONTEXT) == 4 * N
    with plain.map_ro(QUEUES[0]) as mapped:
        assert mapped[N:].tolist() == values[:, 0].tolist()

    for array in arrays[0], blank(8)[0]:
        flotilla.place(QUEUES[1], array[2:6], flags=Place.MOVE)
        assert residencies(array) == [16, 16, 0] and residencies(array[4:]) == [8, 8, 0]
        flotilla.evict(QUEUES[1], array[2:], size=4)
        assert residencies(array) == [16, 12, 0]


@pytest.mark.parametrize("use", ["device_rank(context.devices[0])", "spanning_buffer(context, 8)",
                                 "shared_array(context, 8, 'int8')"])
def test_outside_a_run_the_first_call_says_how_to_start_one(use):
    native = {name: value for name, value in os.environ.items() if not name.startswith(("OCL_ICD", "FLOTILLA"))}
    program = f"import flotilla, pyopencl; context = pyopencl.create_some_context(False); print(1); flotilla.{use}"
    done = subprocess.run([sys.executable, "-c", program], env=native, capture_output=True, text=True)
    assert done.stdout == "1\n" and "start the program with `flotilla run" in done.stderr


def test_the_package_has_the_projects_version():
    version = re.search(r'^version = "(.*)"', (Path(__file__).parents[2] / "python/pyproject.toml").read_text(), re.M)
    assert version[1] in DEVICES[0].platform.version


def test_a_collective_waits_for_events():
    src, dst, gate = on_devices(table(1)), blank(1), cl.UserEvent(CONTEXT)
    done = flotilla.broadcast(QUEUES, src[0], dst, 4, wait_for=[gate])
    assert done.command_execution_status > cl.command_execution_status.COMPLETE
    gate.set_status(cl.command_execution_status.COMPLETE)
    done.wait()
    assert fetched(dst) == fetched(src[:1]) * N


def test_a_split_launch_follows_its_weights():
    values = np.arange(402, dtype=np.int32)
    source, out = cl.array.to_device(QUEUES[0], values), cl.array.empty(QUEUES[0], 402, np.int32)
    kernel = PROGRAM.neighbours
    kernel.set_args(source.data, out.data)
    flotilla.set_arg_slice(kernel, 0, Access.READ, 4, first=4, halo_before=4, halo_after=4)
    flotilla.set_arg_slice(kernel, 1, Access.OVERWRITE, 4, first=4)
    flotilla.enqueue_split(QUEUES, kernel, (400,), (4,), global_offset=(1,), weights=[1, 1, 2])
    assert residencies(out.data) == [400, 400, 800]
    assert np.array_equal(out.get()[1:-1], 2 * values[1:-1])


def test_a_shared_array_lives_as_long_as_its_views():
    array = flotilla.shared_array(CONTEXT, (4, 1024), np.int32)
    array[:] = 7
    add = PROGRAM.add
    flotilla.set_arg_shared(add, 0, array[2:])
    add.set_arg(1, np.int32(3))
    cl.enqueue_nd_range_kernel(QUEUES[1], add, (1024,), (1,)).wait()
    column, address = array[:, 5], array.ctypes.data
    del array
    gc.collect()
    assert column.tolist() == [7, 7, 10, 7]
    del column
    gc.collect()
    with pytest.raises(flotilla.Error):
        flotilla._calls.set_arg("clSetKernelArgSharedFLOTILLA", add, 0, ctypes.c_void_p(address))


def test_a_touched_array_goes_to_system_calls(tmp_path):
    array = flotilla.shared_array(CONTEXT, MiB, np.int32)
    array[:] = 1
    add = PROGRAM.add
    flotilla.set_arg_shared(add, 0, array)
    add.set_arg(1, np.int32(2))
    cl.enqueue_nd_range_kernel(QUEUES[1], add, (1,), (1,)).wait()
    with open(tmp_path / "file", "w+b", buffering=0) as file:
        flotilla.touch(CONTEXT, array[:MiB // 2], Access.READ)
        assert file.write(array[:MiB // 2]) == 2 * MiB
        file.seek(0)
        flotilla.touch(CONTEXT, array[MiB // 2:], Access.OVERWRITE)
        assert file.readinto(array[MiB // 2:]) == 2 * MiB
    assert array[[0, 1, MiB // 2, -1]].tolist() == [3, 1, 3, 1]


def test_mistakes_are_exceptions():
    arrays = blank(4)
    with pytest.raises(cl.Error, match="clEnqueuePlaceBufferFLOTILLA failed: INVALID_VALUE") as caught:
        flotilla.place(QUEUES[0], arrays[0].data, size=17)
    assert caught.value.code == cl.status_code.INVALID_VALUE
    for kind, words, mistake in [
        (ValueError, "cannot be a size", lambda: flotilla.evict(QUEUES[0], arrays[0].data, offset=-1)),
        (TypeError, "pyopencl.CommandQueue", lambda: flotilla.place(CONTEXT, arrays[0].data)),
        (ValueError, "dst must have 3", lambda: flotilla.all_gather(QUEUES, arrays, arrays[:2], 4)),
        (ValueError, "have 12 bytes", lambda: flotilla.broadcast(QUEUES, arrays[0][:2], arrays, 12)),
        (ValueError, "contiguous", lambda: flotilla.broadcast(QUEUES, arrays[0][::2], arrays, 4)),
        (TypeError, "cannot reduce int8", lambda: flotilla.scan(QUEUES, arrays, arrays, 1, np.int8)),
        (TypeError, "no minimum", lambda: flotilla.scan(QUEUES, arrays, arrays, 1, np.complex64, Op.MIN)),
        (ValueError, "ordinary memory", lambda: flotilla.place(QUEUES[0], cl.SVM(np.zeros(4)))),
        (TypeError, "must hold float32", lambda: flotilla.scan(QUEUES, arrays, arrays, 1, np.float32)),
        (ValueError, "a weight for each", lambda: flotilla.enqueue_split(QUEUES, PROGRAM.add, (4,), weights=[1])),
        (ValueError, "dimensions", lambda: flotilla.enqueue_split(QUEUES, PROGRAM.add, (4, 4), (1,))),
        (flotilla.Error, "INVALID", lambda: flotilla.set_arg_shared(PROGRAM.add, 0, np.zeros(4))),
    ]:
        with pytest.raises(kind, match=words):
            mistake()
