"""Programs whose kernels have index arrays, each of which checks its bytes: indexed.py NAME [ARGUMENT...]"""
import sys

import numpy as np
import pyopencl as cl
from programs import CONTEXT, DICE, I32, QUEUE, U32, check, download, kernels, noise, upload

CODE = kernels("indexed")
COUNT = 3 << 13
FLAGS = cl.mem_flags


def near(count: int, reach: int, repeats: np.ndarray | int = 1) -> np.ndarray:
    own = np.repeat(np.arange(count), repeats)
    return np.clip(own + DICE.integers(-reach, reach + 1, own.size), 0, count - 1).astype(I32)


def gathered(index: np.ndarray, x: np.ndarray) -> np.ndarray:
    return np.where(index >= 0, x[index] + U32(1), U32(0))


def solve(rows: str, steps: str, skewed: str = "") -> None:
    """The steps of conjugate gradients, in integers: a sparse product, a dot product and a grid-stride update."""
    count = int(rows)
    lengths = 4 + noise(count, 5, int) + (40 * (np.arange(count) < count // 8) if skewed else 0)
    first, column = np.cumsum([0, *lengths]).astype(U32), near(count, 64, lengths)
    entry, p, sums = noise(column.size), noise(count), np.empty(384, U32)
    matrix = [upload(array) for array in (first, column, entry)]
    on_p, on_q, on_sums = upload(p), cl.Buffer(CONTEXT, 0, p.nbytes), cl.Buffer(CONTEXT, 0, sums.nbytes)
    for _ in range(int(steps)):
        CODE["multiply"](QUEUE, p.shape, (32,), *matrix, on_p, on_q)
        CODE["sum_blocks"](QUEUE, sums.shape, (4,), on_p, on_q, on_sums, U32(count // sums.size))
        factor = download(on_sums, sums).sum(dtype=U32)
        CODE["add_scaled"](QUEUE, (768,), (32,), on_q, on_p, factor, U32(count))
        q = np.add.reduceat(entry * p[column], first[:-1].astype(int), dtype=U32) + U32(1)
        p = p + (p * q).sum(dtype=U32) * q
    check(on_p, p)


def far_neighbours(steps: str) -> None:
    """One cell in 256 has a neighbour anywhere, one in 16 has none, and the ends are each other's."""
    index, x = near(COUNT, 8), noise(COUNT)
    index[::256], index[5::16] = noise(COUNT // 256, COUNT, I32), -1
    index[0], index[-1] = COUNT - 1, 0
    on_index, a, b = upload(index), upload(x), upload(x)
    for _ in range(int(steps)):
        CODE["gather"](QUEUE, x.shape, (32,), on_index, a, b)
        a, b, x = b, a, gathered(index, x)
    check(a, x)


def ledger(*strays: str) -> None:
    """A table that changes each day picks one of a customer's own accounts. Each of `strays` is in one day's table."""
    balance = noise(4 * COUNT + 8)
    on_table, on_balance = cl.Buffer(CONTEXT, 0, 4 * 64), upload(balance)
    customers = np.arange(1, COUNT + 1)
    for day, stray in enumerate(strays):
        table = np.arange(64, dtype=I32) % 4
        table[(COUNT // 3 + day + (int(stray) < 0)) % 64] = int(stray)
        CODE["assign"](QUEUE, table.shape, table.shape, upload(table), on_table)
        CODE["book"](QUEUE, (COUNT,), (32,), on_table, on_balance, I32(4), U32(day))
        np.add.at(balance, 4 * customers + table[(customers + day) % 64], customers.astype(U32))
    check(on_balance, balance)


def mesh(cells: str) -> None:
    count = int(cells)
    links, x = np.stack([near(count, 32) for _ in range(6)]), noise(count)
    on_links, a, b = upload(links), upload(x), upload(x)
    for _ in range(3):
        CODE["trade"](QUEUE, x.shape, (32,), on_links, a, b)
        a, b, x = b, a, x[links].sum(axis=0, dtype=U32) + U32(1)
    check(a, x)


def scatters() -> None:
    x, y = noise(COUNT), noise(COUNT)
    order, bins = np.arange(COUNT, dtype=I32), near(COUNT, 8)
    order[::512] = order[::512][::-1].copy()
    on_order, on_bins, on_x, on_y = map(upload, (order, bins, x, y))
    for _ in range(3):
        CODE["scatter"](QUEUE, x.shape, (32,), on_order, on_x, on_y)
        CODE["deposit"](QUEUE, x.shape, (32,), on_bins, on_y, on_x)
        y[order[x % 3 != 0]] = x[x % 3 != 0]
        np.add.at(x, bins, y)
    check(on_x, x)


class Indices:
    """An index array that lies in a larger buffer, and the ways to change it."""

    def __init__(self, way: str, count: int = COUNT):
        self.way, self.host = way, np.zeros(3 * count, I32)
        self.own = self.host[count:2 * count]
        if way == "svm":
            self.own = cl.csvm_empty(CONTEXT, count, I32)
            self.argument = cl.SVM(self.own)
            return
        flags = FLAGS.USE_HOST_PTR if way == "pointer" else FLAGS.COPY_HOST_PTR
        self.pool = cl.Buffer(CONTEXT, flags, hostbuf=self.host)
        self.argument = self.pool.get_sub_region(4 * count, 4 * count)

    def change(self, index: np.ndarray) -> None:
        if self.way == "write":
            cl.enqueue_copy(QUEUE, self.argument, index)
        elif self.way == "parent":
            cl.enqueue_copy(QUEUE, self.pool, index, dst_offset=index.nbytes)
        elif self.way == "copy":
            cl.enqueue_copy(QUEUE, self.argument, upload(index))
        elif self.way == "kernel":
            target = self.pool.get_sub_region(index.nbytes, 2 * index.nbytes)
            CODE["assign"](QUEUE, index.shape, (32,), upload(index), target)
        elif self.way == "map":
            mapped, _ = cl.enqueue_map_buffer(QUEUE, self.argument, cl.map_flags.WRITE, 0, index.shape, I32)
            mapped[:] = index
            mapped.base.release(QUEUE)
        elif self.way == "svm":
            with self.argument.map_rw(QUEUE) as mapped:
                mapped[:] = index
        else:
            QUEUE.finish()
            self.own[:] = index


def changes(*ways: str) -> None:
    """Each member's neighbours move to the next member, twice, and it runs three times with each."""
    for way in ways:
        indices, x = Indices(way), noise(COUNT)
        a, b = upload(x), upload(x)
        for turn in range(3):
            index = np.roll(near(COUNT, 8), turn * COUNT // 3)
            indices.change(index)
            for _ in range(3):
                CODE["gather"](QUEUE, x.shape, (32,), indices.argument, a, b)
                a, b, x = b, a, gathered(index, x)
        check(a, x)


def table_changes(way: str) -> None:
    """First it keeps to each customer's own accounts, and then it leads to another member's."""
    table, balance = Indices(way, 1024), noise(6 * COUNT + 8)
    on_balance, customers = upload(balance), np.arange(1, COUNT + 1)
    for most in 3, 3, 2 * COUNT:
        accounts = np.minimum(noise(1024, 4, I32) * most, most).astype(I32)
        table.change(accounts)
        CODE["book"](QUEUE, (COUNT,), (32,), table.argument, on_balance, I32(4), U32(0))
        np.add.at(balance, 4 * customers + accounts[customers % 64], customers.astype(U32))
    check(on_balance, balance)


def one_pool() -> None:
    """The indices and the cells are parts of one buffer. At last the kernel writes its own indices."""
    index, x = near(COUNT, 8), noise(COUNT, COUNT - 8)
    pool = upload(np.concatenate([index.view(U32), x, x]))
    on_index, a, b = (pool.get_sub_region(4 * COUNT * part, 4 * COUNT) for part in range(3))
    for _ in range(4):
        CODE["gather"](QUEUE, x.shape, (32,), on_index, a, b)
        a, b, x = b, a, gathered(index, x)
    for _ in range(2):
        CODE["gather"](QUEUE, x.shape, (32,), on_index, a, on_index)
        index = gathered(index, x).view(I32)
    check(on_index, index)


def garbage() -> None:
    live, x, y = np.arange(COUNT) % 8 < 4, noise(COUNT), np.zeros(COUNT, U32)
    following = np.where(np.arange(COUNT) % 8 < 3, np.arange(COUNT) + 1, -1).astype(I32)
    following[4::8], following[5::8], following[6::8] = np.arange(4, COUNT, 8), -2000, 2 ** 31 - 1
    on_y = upload(y)
    CODE["walk"](QUEUE, x.shape, (32,), upload(live.astype(np.float32)), upload(following), upload(x), on_y)
    y.reshape(-1, 8)[:, :4] = np.cumsum(x.reshape(-1, 8)[:, 3::-1], axis=1, dtype=U32)[:, ::-1]
    check(on_y, y)


def dependent_rounds() -> None:
    x = noise(COUNT)
    on_x = upload(x)
    CODE["add_earlier"](QUEUE, (768,), (32,), on_x, U32(768), U32(COUNT))
    x = np.cumsum(x.reshape(-1, 768), axis=0, dtype=U32).ravel()
    # One work-item does it all: in place, and then with each element the sum of every 256th before it.
    CODE["add_scaled"](QUEUE, (1,), (1,), on_x, on_x, U32(2), U32(COUNT))
    CODE["add_scaled"](QUEUE, (1,), (1,), on_x, on_x.get_sub_region(1024, x.nbytes - 1024), U32(1), U32(COUNT - 256))
    check(on_x, np.cumsum(3 * x.reshape(-1, 256), axis=0, dtype=U32).ravel())


def triangle(steps: str) -> None:
    side = 255
    cells, lower = noise((side, side)), np.tril_indices(side)
    a = upload(cells)
    for _ in range(int(steps)):
        CODE["flip"](QUEUE, lower[0].shape, (32,), a, U32(side))
        cells[lower] += np.arange(lower[0].size, dtype=U32)
    check(a, cells)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
