"""Programs whose pieces write the same bytes, each of which checks its own: merging.py NAME [ARGUMENT...]"""
import sys

import numpy as np
import pyopencl as cl
from programs import CONTEXT, DICE, QUEUE, U32, MiB, check, download, in_svm, kernels, noise, upload

CODE = kernels("merging")
WORDS = 3 << 18


def scramble(x: np.ndarray) -> np.ndarray:
    x = (x ^ x >> 16) * U32(0x7feb352d)
    x = (x ^ x >> 15) * U32(0x846ca68b)
    return x ^ x >> 16


def small_overlap(steps: str) -> None:
    words = np.full(WORDS, 0xffffffff, U32)
    words[:WORDS // 256] = np.arange(WORDS // 256)
    out = upload(noise(WORDS))
    for _ in range(int(steps)):
        CODE["small_overlap"](QUEUE, (WORDS,), (256,), out)
    check(out, words)


def seldom(steps: str) -> None:
    words = noise(WORDS)
    out = upload(words)
    for step in range(int(steps)):
        name = ("seldom_store", "seldom_min", "seldom_or")[step % 3]
        CODE[name](QUEUE, (WORDS,), (256,), out, U32(WORDS), U32(step))
        keys = scramble(np.arange(step * WORDS, (step + 1) * WORDS, dtype=U32))
        keys = keys[keys % 4096 == 0]
        at = scramble(keys) % WORDS
        if name == "seldom_store":
            words[at] = at + step
        else:
            (np.minimum if name == "seldom_min" else np.bitwise_or).at(words, at, keys)
    check(out, words)


def book(steps: str) -> None:
    words, customers = noise(WORDS), np.arange(WORDS // 4, dtype=U32)
    balance = upload(words)
    for day in range(int(steps)):
        table, purchases = noise(64, 4), scramble(customers + U32(day))
        CODE["book"](QUEUE, customers.shape, (64,), upload(table), balance, U32(day))
        words[4 * customers + table[purchases % 64]] += purchases >> 20
    check(balance, words)


def last_wins() -> None:
    """Three work-groups store to each place, one of each piece."""
    places, words = np.tile(DICE.permutation(5000)[:64], 3).astype(U32), np.zeros(5000, U32)
    out = upload(words)
    CODE["last_wins"](QUEUE, (4 * 192,), (4,), upload(places), out)
    for group, place in enumerate(places):
        words[place] = group if group % 3 else 0
    check(out, words)


def all_writes() -> None:
    count = 3072
    places, ids = DICE.permutation(2 * count)[:count].astype(U32), np.arange(count)
    cells, reals, words = noise((count, 12)), noise((2 * count, 3), 99, np.float32), noise((2 * count, 2))
    buffers = upload(cells), upload(reals), upload(words)
    CODE["all_writes"](QUEUE, (count,), (1,), upload(places), *buffers)
    even, cell = places % 2 == 0, places // 2
    cells.view(np.uint16)[cell, 16 + places % 2] = ids
    cells[cell[even], 7], cells[cell[even], 4], cells[cell[~even], 6] = ids[even], 1, 2
    cells.view(np.uint8)[cell[~even], 0] = ids[~even].astype(np.uint8)
    reals[places], words[places, 0] = ids[:, None], ids
    words[places, 1] += 1
    for buffer, expected in zip(buffers, (cells, reals, words)):
        check(buffer, expected)

    copied = noise(2 * count)
    out = upload(copied)
    CODE["by_copy"](QUEUE, (count,), (1,), upload(places), out)
    copied[places] = ids
    check(out, copied)


def other_pointers() -> None:
    places, words = DICE.permutation(6000)[:3072].astype(U32), noise(8048)
    svm, buffer = in_svm(words[2048:]), upload(words)
    for out in svm, buffer[4 * 2048:]:
        CODE["raise_words"](QUEUE, places.shape, (64,), upload(places), out)
    words[2048 + places] = np.maximum(words[2048 + places], 5) + np.arange(3072, dtype=U32)
    check(svm, words[2048:])
    check(buffer, words)


def beside_planes() -> None:
    planes, latest = noise((6, MiB // 4)), np.zeros(4096, U32)
    buffers = [upload(planes), *(upload(latest) for _ in range(3))]
    CODE["beside_planes"](QUEUE, planes.shape[1:], (64,), *buffers)
    chosen = 4 * np.flatnonzero(planes[0, ::4] % 512 == 0).astype(U32)
    places = planes[0, chosen] // 512 % 4096
    latest[places] = places + 1
    check(buffers[0], planes + np.arange(6, dtype=U32)[:, None])
    check(buffers[1], latest)
    check(buffers[2], np.full(1, len(chosen), U32))
    assert sorted(download(buffers[3], chosen)) == list(chosen)


def explicit() -> None:
    """Not on the one device: split launches with no slices."""
    import flotilla
    queues = [cl.CommandQueue(CONTEXT, device) for device in CONTEXT.devices]
    places, words = DICE.permutation(5000)[:192].astype(U32), noise(5000)
    given, out = upload(places), upload(words)
    for name, stored in ("last_wins", np.where(np.arange(192) % 3, np.arange(192), 0)), ("by_copy", np.arange(192)):
        CODE[name].set_args(given, out)
        flotilla.enqueue_split(queues, CODE[name], places.shape, (1,)).wait()
        words[places] = stored
        check(out, words)


def complain() -> None:
    words = np.arange(6144, dtype=U32)
    x = upload(words)
    CODE["complain"](QUEUE, words.shape, (64,), x)
    check(x, words + 1)


def appends() -> None:
    values = noise(6144)
    given, wanted = upload(values), np.flatnonzero(values % 3 == 0)
    for old, room in (0, 6144), (7, 6144), (5, 1000), (900, 800):
        first_ids, first_tails = noise(6144), noise((6144, 3), 256, np.uint8)
        count, ids, tails = upload(np.full(1, old, U32)), upload(first_ids), upload(first_tails)
        CODE["compact"](QUEUE, values.shape, (64,), given, count, ids, tails, U32(room))
        check(count, np.full(1, old + len(wanted), U32))
        new = slice(old, min(old + len(wanted), room))
        found = download(ids, first_ids)[new]
        assert len(set(found)) == len(found) and set(found) <= set(wanted)
        first_ids[new], first_tails[new] = found, (values[found] >> 8).astype(np.uint8)[:, None]
        check(ids, first_ids)
        check(tails, first_tails)

    odd, even = values[values % 2 == 1], values[values % 2 == 0]
    odd = np.repeat(odd, odd % 4)
    counts, lists = upload(np.zeros(2, U32)), [upload(np.zeros(3 * 6144, U32)) for _ in range(2)]
    CODE["sort_out"](QUEUE, values.shape, (64,), given, counts, *lists)
    check(counts, np.array([len(odd), len(even)], U32))
    for buffer, expected in zip(lists, (odd, even)):
        assert sorted(download(buffer, expected)) == sorted(expected)

    for name in "into_buckets", "count_and_look":
        counts = upload(np.zeros(2, U32))
        CODE[name](QUEUE, values.shape, (64,), given, counts, lists[0])
        assert download(counts, values[:2]).sum() == len(values)


def float_sums() -> None:
    values = noise(6144)
    for bins in 3, 20000:
        sums = noise(bins, 10, np.float32)
        buffer = upload(sums)
        CODE["sum_floats"](QUEUE, values.shape, (64,), upload(values), buffer, U32(bins))
        added = np.bincount(values % bins, 1 / (1 + values % 97), bins)
        np.testing.assert_allclose(download(buffer, sums), sums + added, rtol=1e-4)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
