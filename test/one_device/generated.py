"""Seeded whole programs for one device: generated.py FIRST_SEED COUNT prints a digest of all that each reads.

Each is a few loops of kernels, copies, fills and small reads and writes, and leaves them at any point.
"""
import hashlib
import sys
from collections.abc import Callable

import numpy as np
import pyopencl as cl
from programs import CONTEXT, I32, QUEUE, U32, kernels

CODE = kernels("generated")
STRIDE = 4096


class Program:
    def __init__(self, seed):
        self.dice = np.random.default_rng(seed)
        self.side = int(self.dice.choice([64, 256, 512, 640]))
        self.grids = [cl.Buffer(CONTEXT, 0, 4 * self.side ** 2) for _ in range(3)]
        self.sums = cl.Buffer(CONTEXT, 0, 4 * STRIDE)
        self.pool = cl.Buffer(CONTEXT, 0, 4 * STRIDE + self.grids[0].size)
        self.links = self.pool.get_sub_region(4 * STRIDE, self.grids[0].size)
        self.slots = self.pool.get_sub_region(0, 4 * 64)
        self.reads, self.events = [], []

    def below(self, count):
        return int(self.dice.integers(count))

    def write(self, buffer, first, count):
        words = self.dice.integers(0, 1 << 32, count).astype(U32)
        self.events.append(cl.enqueue_copy(QUEUE, buffer, words, dst_offset=4 * first, is_blocking=False))

    def read(self, buffer, first, count, waits):
        self.reads.append(np.empty(count, U32))
        self.events.append(cl.enqueue_copy(QUEUE, self.reads[-1], buffer, src_offset=4 * first, is_blocking=waits))

    def change_slots(self):
        """Mostly they stay within a row, and sometimes they stay as they are."""
        slots = self.dice.integers(0, 8, 64).astype(I32)
        slots[self.below(64)] = self.dice.choice([7, 7, 7, 7, 8, -1, 5000])
        if way := self.below(3):
            self.events.append(cl.enqueue_copy(QUEUE, (self.slots, self.pool)[way - 1], slots, is_blocking=False))

    def draw_launch(self):
        side, name = self.side, sorted(CODE)[self.below(len(CODE))]
        turns, swaps = int(self.dice.choice([0, 1, 4, 12])), self.below(2)
        buffers = [self.grids[i] for i in self.dice.permutation(3)[:2]]
        if name in ("strided_sums", "row_sums", "count", "scale"):
            buffers[name != "scale"], swaps = self.sums, False

        def launch(step):
            corner = -(-(side - step - 1) // 8) * 8
            size = {"stencil": (side, side), "transpose": (side, side), "coarsen": (side // 2, side // 2),
                    "eliminate": (corner, corner), "wall": (side,), "row_sums": (side,),
                    "strided_sums": (STRIDE,), "strided_axpy": (STRIDE,),
                    "linked_rows": (side * side // 8,), "slotted": (side * side // 8,)}.get(name, (side * side,))
            arrays = [self.links, *buffers] if name.startswith("linked") else buffers
            if name == "slotted":
                arrays = [self.slots, *buffers]
                self.change_slots()
            CODE[name](QUEUE, size, (8, 8) if len(size) == 2 else (32,), *arrays, I32(side), I32(turns), I32(step))
            if swaps:
                buffers.reverse()
        return launch

    def draw_new_links(self) -> Callable[[int], None]:
        """By a write, one to the buffer that they are part of, a copy, a map or a kernel."""
        way, words = self.below(5), self.side ** 2
        count = words if self.below(2) else 1 + self.below(64)
        first, source = self.below(words - count + 1), self.grids[self.below(3)]

        def change(step: int) -> None:
            if way < 2:
                self.write((self.links, self.pool)[way], first + way * STRIDE, count)
            elif way == 2:
                cl.enqueue_copy(QUEUE, self.links, source, byte_count=4 * count, dst_offset=4 * first)
            elif way == 3:
                mapped, _ = cl.enqueue_map_buffer(QUEUE, self.links, cl.map_flags.WRITE, 4 * first, (count,), U32)
                mapped[:] = self.dice.integers(0, 1 << 32, count)
                mapped.base.release(QUEUE)
            else:
                CODE["axpy"](QUEUE, (words,), (32,), source, self.links, I32(self.side), I32(1), I32(step))
        return change

    def draw_statement(self):
        kind, buffer = self.below(14), (*self.grids, self.sums)[self.below(4)]
        words, waits = buffer.size // 4, self.below(2) == 0
        count = words if self.below(2) else 1 + self.below(words)
        first, few = self.below(words - count + 1), min(count, 1 + self.below(64))
        if kind == 0:
            return lambda step: self.write(buffer, first, few)
        if kind in (1, 2):
            return lambda step: self.read(buffer, first, few, waits)
        if kind == 3:
            return lambda step: cl.enqueue_fill_buffer(QUEUE, buffer, U32(step), 4 * first, 4 * count)
        if kind == 4:
            target = self.grids[buffer is self.grids[0]]
            at = first if waits else self.below(target.size // 4 - count + 1)
            return lambda step: cl.enqueue_copy(QUEUE, target, buffer, byte_count=4 * count, src_offset=4 * first,
                                                dst_offset=4 * at)
        return self.draw_launch()

    def run(self):
        for buffer in *self.grids, self.sums, self.pool:
            self.write(buffer, 0, buffer.size // 4)
        cl.enqueue_fill_buffer(QUEUE, self.slots, I32(0), 0, self.slots.size)
        for _ in range(1 + self.below(2)):
            body, now_and_then = [self.draw_statement() for _ in range(1 + self.below(5))], self.draw_statement()
            for turn in range(1 + self.below(40 * len(body))):
                if self.below(25) == 0:
                    self.draw_new_links()(turn)
                body[turn % len(body)](turn // len(body))
                if self.below(30) == 0:
                    now_and_then(turn // len(body))
            for buffer in *self.grids, self.sums:
                self.read(buffer, 0, buffer.size // 4, False)
        QUEUE.finish()
        return hashlib.sha256(b"".join(map(bytes, self.reads))).hexdigest()


if __name__ == "__main__":
    for seed in range(int(sys.argv[1]), int(sys.argv[1]) + int(sys.argv[2])):
        print(seed, Program(seed).run(), flush=True)
