"""Plain PyOpenCL programs for one device, each of which checks its bytes: programs.py NAME [ARGUMENT...]"""
import sys
import time
from pathlib import Path

import numpy as np
import pyopencl as cl

MiB = 1 << 20
CONTEXT = cl.Context(cl.get_platforms()[0].get_devices())
QUEUE = cl.CommandQueue(CONTEXT)
DICE = np.random.default_rng(7)
I32, U32 = np.int32, np.uint32


def kernels(name, options=""):
    program = cl.Program(CONTEXT, (Path(__file__).parent / f"{name}.cl").read_text())
    program.build(options, cache_dir=False)
    return {kernel.function_name: kernel for kernel in program.all_kernels()}


def upload(array):
    buffer = cl.Buffer(CONTEXT, 0, array.nbytes)
    cl.enqueue_copy(QUEUE, buffer, array)
    return buffer


def download(buffer, like):
    array = np.empty_like(like)
    cl.enqueue_copy(QUEUE, array, buffer)
    return array


def check(buffer, expected):
    np.testing.assert_array_equal(download(buffer, expected), expected)


def noise(shape, below=1 << 32, dtype=U32):
    return DICE.integers(0, below, shape).astype(dtype)


def stencil(mib=2, steps=6):
    blur, width = kernels("regular")["blur"], 512
    cells = noise((int(float(mib) * MiB) // 8 // width, width))
    a, b = upload(cells), cl.Buffer(CONTEXT, 0, cells.nbytes)
    for _ in range(int(steps)):
        blur(QUEUE, cells.shape[::-1], None, a, b)
        a, b = b, a
        edged = np.pad(cells, 1)
        cells = cells + edged[:-2, 1:-1] + 3 * edged[2:, 1:-1] + 5 * edged[1:-1, :-2] + 7 * edged[1:-1, 2:]
    check(a, cells)


def elimination(side=600):
    eliminate, cells = kernels("regular")["eliminate"], noise((side, side))
    a = upload(cells)
    for k in range(side - 1):
        eliminate(QUEUE, (-(-(side - k - 1) // 8) * 8,) * 2, (8, 8), a, U32(k), U32(side))
        cells[k + 1:, k + 1:] -= np.outer(cells[k + 1:, k], cells[k, k + 1:])
    check(a, cells)


def sweep(slices=96, items=32768):
    stir, cells = kernels("regular")["stir_slice"], noise(slices * items)
    x, go = upload(cells), cl.UserEvent(CONTEXT)
    for index in range(slices):
        stir(QUEUE, (items,), None, x, U32(index * items), wait_for=[go])
    go.set_status(cl.command_execution_status.COMPLETE)
    for _ in range(32):
        cells = (cells ^ (cells >> 7)) * U32(2654435761)
    check(x, cells)


def walk(rows=8192, width=64):
    """One short launch for each row, each of which needs the row before."""
    add, cells = kernels("regular")["add_row_before"], noise((rows, width))
    x = upload(cells)
    for row in range(1, rows // 4):
        add(QUEUE, (width,), (8,), x, U32(row * width), U32(width)).wait()
    cells[:rows // 4] = cells[:rows // 4].cumsum(0, dtype=U32)
    check(x, cells)


def planes(mib=2, steps=4):
    drift, width = kernels("regular")["drift"], 256
    cells = noise((3, int(float(mib) * MiB) // 24 // width, width))
    a, b = upload(cells), cl.Buffer(CONTEXT, 0, cells.nbytes)
    for _ in range(int(steps)):
        drift(QUEUE, cells.shape[:0:-1], None, a, b)
        a, b = b, a
        cells = np.stack([np.roll(cells[1], 1, 0), np.roll(cells[2], -1, 0), cells[0] + np.roll(cells[2], 1, 1)])
    check(a, cells)


def many_planes(count, width):
    """Planes at the start of 15 MiB, and one at its end."""
    count, width = int(count), int(width)
    cells = noise((15 * MiB // 4 // width, width))
    x = upload(cells)
    stir = kernels("packed")["stir_planes"]
    for _ in range(2):
        stir(QUEUE, (width,), (64,), x, U32(count), U32(cells.size - width))
        cells[:count] = cells[:count] * U32(3) + np.arange(count, dtype=U32)[:, None]
        cells[-1] = cells[-1] * U32(3) + U32(1)
    check(x, cells)


def lattice_in_place():
    swap, cells = kernels("packed")["swap_in_place"], noise((3, 2, 400 * 1024))
    f = upload(cells)
    for step in range(6):
        swap(QUEUE, cells.shape[2:], (64,), f, np.uint64(step))
        for (own, other), way in zip(cells, (1, 1024, -1024) if step % 2 else (0, 0, 0)):
            own[:], other[:] = np.roll(other, -way) + U32(step), np.roll(own, way)
    check(f, cells)


def rows_then_columns():
    code, matrix = kernels("regular"), noise((768, 512))
    a, rows, columns = upload(matrix), upload(matrix[:, 0].copy()), upload(matrix[0].copy())
    code["sum_rows"](QUEUE, (768,), (32,), a, rows, I32(512))
    code["scale_columns"](QUEUE, (512,), (32,), a, rows, columns, I32(768))
    scaled = matrix * matrix.sum(1, dtype=U32)[:, None]
    check(a, scaled)
    check(columns, scaled.sum(0, dtype=U32))


def positions():
    tell = kernels("regular")["tell_position"]
    for size, local, offset in ((24, 1, 1), (4, 1, 1), (5, 0, 0)), ((4, 6, 1), (4, 2, 1), (0, 9, 0)), (
            (4, 2, 10), (2, 2, 2), (1, 2, 3)):
        z, y, x = np.indices(size[::-1])
        expected = np.stack([np.broadcast_to(value, x.shape) for i, axis in enumerate((x, y, z)) for value in (
            axis + offset[i], axis // local[i], size[i], size[i] // local[i], offset[i])], -1).astype(U32)
        out = cl.Buffer(CONTEXT, 0, expected.nbytes)
        tell(QUEUE, size, local, out, global_offset=offset)
        check(out, expected)


def heavy_and_light():
    code, words = kernels("regular"), noise(4096)
    x = upload(words)
    for _ in range(20):
        code["increment"](QUEUE, (4096,), (64,), x)
    code["churn"](QUEUE, (4096,), (64,), x, I32(30000))
    words += 20
    for turn in range(30000):
        words = (words ^ words >> 7) * U32(2654435761) + U32(turn)
    check(x, words)


def transfers():
    """Random commands on buffers that are large enough to be dealt, between launches that move their cuts."""
    code, size = kernels("regular"), 3 * MiB
    models = [noise(size, 256, np.uint8) for _ in range(2)]
    buffers = [upload(model) for model in models]
    queues, queue = [cl.CommandQueue(CONTEXT, device) for device in CONTEXT.devices], QUEUE
    for _ in range(150):
        own = DICE.integers(2)
        model, buffer, kind = models[own], buffers[own], DICE.integers(8)
        queue, before = queues[DICE.integers(len(queues))], [cl.enqueue_marker(queue)]
        cl.enqueue_barrier(queue, wait_for=before)
        begin, end = sorted(map(int, DICE.choice(size // 4096 + 1, 2, replace=False) * 4096))
        odd = begin + int(DICE.integers(100))
        if kind == 0:
            model[odd:end] = noise(end - odd, 256)
            cl.enqueue_copy(queue, buffer, model[odd:end].copy(), dst_offset=odd)
        elif kind == 1:
            pattern = noise(1 << DICE.integers(8), 256, np.uint8)
            model[begin:end] = np.tile(pattern, (end - begin) // len(pattern))
            cl.enqueue_fill_buffer(queue, buffer, pattern, begin, end - begin)
        elif kind == 2:
            source = int(DICE.integers(size - (end - odd) + 1))
            model[odd:end] = models[1 - own][source:source + end - odd]
            cl.enqueue_copy(queue, buffer, buffers[1 - own], byte_count=end - odd, src_offset=source, dst_offset=odd)
        elif kind in (3, 4):
            pitches, slices = (1024, 1024 * 96), int(DICE.choice([1, 29]))
            region, origin = (300, 90, slices), (7, 3, int(DICE.integers(32 - slices)))
            box = model.reshape(32, 96, 1024)[origin[2]:origin[2] + slices, 3:93, 7:307]
            box[:] = models[1 - own].reshape(32, 96, 1024)[:slices, :90, :300]
            if kind == 3:
                cl.enqueue_copy(queue, buffer, box.copy(), buffer_origin=origin, host_origin=(0, 0, 0), region=region,
                                buffer_pitches=pitches)
            else:
                cl.enqueue_copy(queue, buffer, buffers[1 - own], src_origin=(0, 0, 0), dst_origin=origin,
                                region=region, src_pitches=pitches, dst_pitches=pitches)
        elif kind == 5:
            mapped, _ = cl.enqueue_map_buffer(queue, buffer, cl.map_flags.READ | cl.map_flags.WRITE, odd, end - odd,
                                              np.uint8)
            mapped += 1
            model[odd:end] += 1
            mapped.base.release(queue)
        elif kind == 6:
            cl.enqueue_migrate_mem_objects(queue, [buffer], int(DICE.choice([0, cl.mem_migration_flags.HOST])))
        else:
            model[begin:end].view(U32)[:] += 1
            code["increment"](queue, ((end - begin) // 4,), (64,), buffer[begin:end])
        if DICE.integers(10) == 0:
            queue.finish()
            check(buffer, model)
    queue.finish()
    for buffer, model in zip(buffers, models):
        check(buffer, model)


def merges():
    code, count = kernels("scatters"), 6144
    places, values = DICE.permutation(2 * count)[:count].astype(U32), noise(count)
    inputs = upload(places), upload(values)

    for name, dtype in ("scatter_words", U32), ("scatter_bytes", np.uint8):
        expected = noise(2 * count).astype(dtype)
        out = upload(expected)
        code[name](QUEUE, (count,), (64,), *inputs, out)
        expected[places] = values.astype(dtype)
        check(out, expected)

    start = np.array([5, 1 << 31, 9, 3, 0xffffffff, 1, 77, 1000], U32)
    totals = upload(start)
    code["fold"](QUEUE, (count,), (64,), inputs[1], totals)
    signed = values.view(I32)
    check(totals, np.array([values.sum(dtype=U32) + start[0], min(values.min(), start[1]), values.max(),
                            signed.min().astype(U32), np.bitwise_and.reduce(values | 0xf0f0),
                            np.bitwise_or.reduce(values & 0xf0f0) | 1, np.bitwise_xor.reduce(values) ^ 77,
                            (1000 - count) % (1 << 32)], U32))


def races():
    def result(kernel, first, last):
        keys, out = np.zeros(3072, U32), np.zeros(16, U32)
        keys[0], keys[-1] = first, last
        buffer, keys_buffer = upload(out), upload(keys)
        kernel(QUEUE, keys.shape, (64,), buffer, keys_buffer)
        return download(buffer, out).tolist()

    for name, kernel in kernels("races").items():
        both = result(kernel, 0x005, 0xa00)
        assert any(both) and both in (result(kernel, 0x005, 0), result(kernel, 0, 0xa00)), name


def dialects():
    options = ['-D "ZERO=0" -DTYPE="unsigned int" -DNEXT(a)="a + 1" -DOP=max -DTILE=0 -DLATE=TILE']
    for kernel in kernels("dialects", options).values():
        words = noise(8192)
        x = upload(words)
        kernel(QUEUE, (3072,), (64,), x)
        words[4096:4096 + 3072] = np.arange(3072)
        check(x, words)


def variables():
    """Each launch writes to another member's part of a buffer."""
    count = cl.Program(CONTEXT, "int n; kernel void count(global int* x, int at) { x[at] = ++n; }")
    count = count.build(cache_dir=False).count
    words = np.zeros(3 * MiB // 4, I32)
    x = upload(words)
    for third in range(3):
        at = (2 * third + 1) * MiB // 8
        count(QUEUE, (1,), (1,), x, I32(at))
        words[at] = third + 1
    check(x, words)


def search():
    """Breadth first, with a flag that any work-group may raise."""
    visit, count = kernels("scatters")["visit"], 3072
    edges, levels = noise((count, 2), count), np.full(count, -1, I32)
    levels[0] = 0
    graph, seen, flag = upload(edges), upload(levels), np.zeros(1, I32)
    for level in range(count):
        raised = upload(flag)
        visit(QUEUE, (count,), (64,), graph, seen, I32(level), raised)
        reached = edges[levels == level].ravel()
        reached = reached[levels[reached] < 0]
        levels[reached] = level + 1
        assert download(raised, flag)[0] == (len(reached) > 0)
        if len(reached) == 0:
            break
    assert level > 5
    check(seen, levels)


def in_svm(array):
    """A pointer to a copy, which begins three elements into its allocation."""
    pointer = cl.SVM(cl.csvm_empty(CONTEXT, array.size + 3, array.dtype)[3:])
    cl.enqueue_copy(QUEUE, pointer, array)
    return pointer


def pointers(mib=1):
    code, words = {**kernels("regular"), **kernels("scatters")}, noise(6144)
    x = in_svm(words)
    code["increment"](QUEUE, words.shape, (64,), x)
    check(x, words + 1)

    # A merge into SVM, and SVM beside a buffer that may be too large for a member.
    matrix = noise((6144, int(mib) * MiB // 4 // 6144))
    large, totals = upload(matrix), in_svm(np.zeros(8, U32))
    code["sum_rows"](QUEUE, words.shape, (64,), large, x, I32(matrix.shape[1]))
    check(x, matrix.sum(1, dtype=U32))
    code["fold"](QUEUE, (matrix.size,), (64,), large, totals)
    assert download(totals, words[:8])[0] == matrix.sum(dtype=U32)


def obstacles():
    code, count = kernels("obstacles"), 1024
    counter, tickets = upload(np.zeros(1, U32)), cl.Buffer(CONTEXT, 0, 4 * count)
    code["take_ticket"](QUEUE, (count,), (8,), counter, tickets)
    assert sorted(download(tickets, np.zeros(count, U32))) == list(range(count))
    code["announce"](QUEUE, (4,), (1,), counter).wait()


def wait_in_turn():
    units = CONTEXT.devices[0].max_compute_units
    kernels("obstacles")["wait_in_turn"](QUEUE, (units,), (1,), upload(np.full(1, units, I32))).wait()


def race():
    kernels("obstacles")["follow_neighbour"](QUEUE, (96,), (1,), upload(noise(1)), upload(noise(97))).wait()


def too_large(mib):
    code, words = kernels("obstacles"), noise(int(mib) * MiB // 4)
    x, small = upload(words), upload(np.zeros(1024, U32))
    for name, items, arguments in ("take_ticket", len(words), (small, x)), ("look_up", 1024, (x, small)):
        try:
            code[name](QUEUE, (items,), (8,), *arguments).wait()
            sys.exit(f"{name} ran")
        except cl.Error as error:
            assert error.code == cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE
    check(x, words)


def sized_by_report():
    words = np.arange(CONTEXT.devices[0].max_mem_alloc_size // 4 // 1024 * 768, dtype=U32)
    x = upload(words)
    kernels("regular")["increment"](QUEUE, words.shape, None, x)
    check(x, words + 1)


def explicit(mib):
    """Not on the one device: a split launch with no slices, and then one whose slice is wrong."""
    import flotilla
    queues = [cl.CommandQueue(CONTEXT, device) for device in CONTEXT.devices]
    words = noise(int(mib) * MiB // 4)
    x, increment = flotilla.spanning_buffer(CONTEXT, words.nbytes), kernels("regular")["increment"]
    cl.enqueue_copy(QUEUE, x, words)
    increment.set_args(x)
    flotilla.enqueue_split(queues, increment, words.shape, (64,)).wait()
    check(x, words + 1)

    bins, fold = upload(np.zeros(8, U32)), kernels("scatters")["fold"]
    fold.set_args(x, bins)
    flotilla.enqueue_split(queues, fold, words.shape, (64,)).wait()
    assert download(bins, words[:8])[0] == (words + 1).sum(dtype=U32)

    small = upload(words[:768])
    increment.set_args(small)
    flotilla.set_arg_slice(increment, 0, flotilla.Access.READ_WRITE, stride=2)
    flotilla.enqueue_split(queues, increment, (768,), (64,)).wait()


def survive(kernel, mib):
    """Counts up until a member is killed. What can then be read is right, and the device goes on."""
    words = noise(int(mib) * MiB // 4)
    x, totals, done = upload(words), upload(np.zeros(8, U32)), 0
    code = {**kernels("regular"), **kernels("scatters")}
    try:
        while True:
            code[kernel](QUEUE, words.shape, (64,), *((x, totals) if kernel == "fold" else (x,))).wait()
            done += 1
            if done == 2:
                print("ready", flush=True)
    except cl.Error:
        print("failed at", time.time(), flush=True)

    # The launch that failed never started and left all bytes as they were, or else has its result wherever it has any.
    part, increments, lost = len(words) // 64, set(), 0
    for first in range(0, len(words), part):
        try:
            found = np.empty(part, U32)
            cl.enqueue_copy(QUEUE, found, x, src_offset=4 * first)
            increments |= set(np.unique(found - words[first:first + part]))
        except cl.Error:
            lost += 1
    assert lost > 0 and increments in ([{0}] if kernel == "fold" else [{done}, {done + 1}])
    try:
        assert kernel != "fold" or download(totals, words[:8])[0] == int(words.sum(dtype=U32)) * done % (1 << 32)
    except cl.Error:
        pass
    cl.enqueue_copy(QUEUE, x, words)
    code["increment"](QUEUE, words.shape, (64,), x)
    check(x, words + 1)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
