"""Seeded programs on images: generated_images.py FIRST_SEED COUNT prints a digest of all that each reads.

Each has a kernel of its own, which samples one image and writes another, in a loop with the commands on images.
"""
import ctypes
import hashlib
import sys

import numpy as np
import pyopencl as cl
from programs import CONTEXT, I32, QUEUE
from pyopencl import _cl as calls  # since enqueue_copy takes only 2D and 3D images

# With how many axes each has, and whether the last of those counts layers.
TYPES = {"image2d_t": (2, False), "image3d_t": (3, False), "image2d_array_t": (3, True), "image1d_t": (1, False),
         "image1d_array_t": (2, True), "image1d_buffer_t": (1, False)}
MODES = "NONE", "CLAMP_TO_EDGE", "CLAMP", "REPEAT", "MIRRORED_REPEAT"
FORMATS = [(cl.channel_order.RGBA, cl.channel_type.FLOAT, 4, np.float32),
           (cl.channel_order.RGBA, cl.channel_type.UNORM_INT8, 4, np.uint8),
           (cl.channel_order.R, cl.channel_type.FLOAT, 1, np.float32),
           (cl.channel_order.R, cl.channel_type.UNORM_INT8, 1, np.uint8)]
# `{i}` is the work-item's id, and `{n}` the image's side. `k` counts the taps, and `seen` is a pixel's value.
INTS = ["{i} + k", "{i} - 2 * k + turn", "{n} - 1 - {i} + k", "{i} / 2 + k", "clamp({i} + 3 * k, 0, {n} - 1)",
        "({i} + k + {n}) % {n}", "(int)({i} * zoom) + k", "convert_int_rtn({i} * 0.75f - shift)", "(int)(seen * {n})",
        "(int)(get_group_id({axis}) * get_local_size({axis}) + get_local_id({axis})) + k",
        "{i} + ((int)(seen * 9) & 3)"]
FLOATS = ["{i} + 0.5f + k", "(float){i}", "({i} + shift) * zoom", "{n} - {i} - 0.25f * k",
          "mad((float){i}, zoom, shift)",
          "{i} + clamp(8 * seen - 4, -2.0f, 2.0f)", "floor({i} / zoom) + 0.5f", "seen * {n}", "{i} + {n} * (k + shift)",
          "(turn & 1 ? {i} + 1.5f : {i} - 1.5f)", "-({i} + 0.5f)", "fmin({i} + 2.0f * k, {n} - 1.0f)"]
TARGETS = ["{i}", "{n} - 1 - {i}", "({i} + turn) % {n}"]


def vector(scalar, lanes):
    lanes = [*lanes, "0"] if len(lanes) == 3 else lanes
    return f"({scalar}{len(lanes) if len(lanes) > 1 else ''})({', '.join(f'({scalar})({lane})' for lane in lanes)})"


def array_of_lines(image_format, width, layers):
    """PyOpenCL would give it one layer."""
    create = ctypes.CDLL("libOpenCL.so.1").clCreateImage
    create.restype, create.argtypes = ctypes.c_void_p, 6 * [ctypes.c_void_p]
    described = (ctypes.c_size_t * 9)(cl.mem_object_type.IMAGE1D_ARRAY, width, 0, 0, layers)
    pixel = (ctypes.c_uint * 2)(image_format.channel_order, image_format.channel_data_type)
    return cl.Image.from_int_ptr(create(CONTEXT.int_ptr, cl.mem_flags.READ_WRITE, pixel, described, None, None), False)


class Program:
    def __init__(self, seed):
        self.dice = np.random.default_rng(seed)
        self.type = list(TYPES)[seed % len(TYPES)]
        self.axes, self.layered = TYPES[self.type]
        self.name = f"{self.type[:-2]}_{seed}"
        large = self.below(5) == 0  # so that uploads are dealt out
        least = [(90, 9000), (18, 260), (12, 41)][self.axes - 1][large]
        self.sides = tuple(least + self.below(2 * min(least, 12)) for _ in range(self.axes))
        order, channel_type, self.channels, self.scalar = FORMATS[0] if large else self.among(FORMATS)
        self.size = int(np.prod(self.sides)) * self.channels * np.dtype(self.scalar).itemsize
        self.images = [self.create(cl.ImageFormat(order, channel_type)) for _ in range(2)]
        self.buffer = cl.Buffer(CONTEXT, 0, self.size)
        self.reads = []

    def below(self, count):
        return int(self.dice.integers(count))

    def among(self, choices):
        return choices[self.below(len(choices))]

    def create(self, image_format):
        if self.type == "image1d_array_t":
            return array_of_lines(image_format, *self.sides)
        buffer = cl.Buffer(CONTEXT, 0, self.size) if self.type == "image1d_buffer_t" else None
        if buffer is None and self.below(4) == 0:
            return cl.Image(CONTEXT, cl.mem_flags.USE_HOST_PTR, image_format, self.sides, is_array=self.layered,
                            hostbuf=self.pixels(self.sides))
        return cl.Image(CONTEXT, cl.mem_flags.READ_WRITE, image_format, self.sides, is_array=self.layered,
                        buffer=buffer)

    def side(self, axis):
        if self.type == "image1d_buffer_t":  # whose width PoCL 3 cannot tell
            return self.sides[0]
        query = "array_size" if self.layered and axis == self.axes - 1 else ("width", "height", "depth")[axis]
        return f"(int)get_image_{query}(to)"

    def coordinates(self, choices, ids):
        return [self.among(choices).format(i=f"id{ids[axis]}", n=self.side(axis), axis=ids[axis])
                for axis in range(self.axes)]

    def draw_kernel(self):
        kind = "plain" if self.type == "image1d_buffer_t" else self.among(["plain", "int", *4 * ["float"]])
        normalised = kind == "float" and self.below(3) > 0
        linear = kind == "float" and self.below(2) == 0
        mode = self.among(MODES if normalised else MODES[:3])
        self.sampler = cl.Sampler(CONTEXT, normalised, getattr(cl.addressing_mode, mode),
                                  cl.filter_mode.LINEAR if linear else cl.filter_mode.NEAREST)
        constant = (f"CLK_NORMALIZED_COORDS_{str(normalised).upper()} | CLK_ADDRESS_{mode} | "
                    f"CLK_FILTER_{'LINEAR' if linear else 'NEAREST'}")
        sampler = "" if kind == "plain" else self.among(["given, ", "fixed, "])

        ids = self.dice.permutation(self.axes) if self.below(5) == 0 else range(self.axes)
        at = self.coordinates(FLOATS if kind == "float" else INTS, ids)
        if normalised:
            at = [lane if self.layered and axis == self.axes - 1 and self.below(2) else f"({lane}) / {self.side(axis)}"
                  for axis, lane in enumerate(at)]
        own = vector("int", [f"id{axis}" for axis in range(self.axes)])
        target = self.among([own, vector("int", self.coordinates(TARGETS, range(self.axes)))])
        updates = self.below(4) == 0
        inside = " && ".join(f"id{axis} < {self.side(axis)}" for axis in range(self.axes))
        # Drivers drop a write past an edge, but PoCL moves one past the last layer.
        guard = "0" if target == own and not (self.layered or updates) and self.below(2) else f"!({inside})"
        source = f"""
            constant sampler_t fixed = {constant};
            kernel void {self.name}(read_only {self.type} from,
                                    {'read_write' if updates else 'write_only'} {self.type} to,
                                    sampler_t given, float zoom, float shift, int turn) {{
                {' '.join(f'const int id{axis} = get_global_id({axis});' for axis in range(self.axes))}
                if ({guard}) return;
                const float seen = read_imagef(from, {own}).x;
                float4 sum = {f'read_imagef(to, {target})' if updates else 'seen'};
                for (int k = -1; k <= 1; ++k)
                    sum += read_imagef(from, {sampler}{vector('float' if kind == 'float' else 'int', at)}) * (k + 2);
                if ({self.among(['1', '1', 'seen > 0.3f', 'id0 % 3 != 1'])})
                    write_imagef(to, {target}, sum - floor(sum));
            }}"""
        program = cl.Program(CONTEXT, source).build("-w -cl-std=CL3.0" if updates else "-w", cache_dir=False)
        return getattr(program, self.name)

    def pixels(self, region):
        values = self.dice.random((*region[::-1], self.channels))
        return (values * (256 if self.scalar is np.uint8 else 1)).astype(self.scalar)

    def write(self, image, origin, region):
        calls._enqueue_write_image(QUEUE, image, origin, region, self.pixels(region))

    def read(self, image, origin, region):
        self.reads.append(self.pixels(region))
        calls._enqueue_read_image(QUEUE, image, origin, region, self.reads[-1])

    def command(self):
        region = tuple(self.among([side, 1 + self.below(side)]) for side in self.sides)
        origin, other = (tuple(self.below(side - part + 1) for side, part in zip(self.sides, region)) for _ in range(2))
        image, second = self.among([self.images, self.images[::-1]])
        kind = self.below(6)
        if kind == 0:
            self.write(image, origin, region)
        elif kind == 1:
            self.read(image, origin, region)
        elif kind == 2 and self.type != "image1d_buffer_t":  # on which PoCL 3 crashes
            cl.enqueue_fill_image(QUEUE, image, self.dice.random(4).astype(np.float32), origin, region)
        elif kind == 3 and self.type != "image1d_buffer_t":
            calls._enqueue_copy_image(QUEUE, image, second, origin, other, region)
        elif kind == 4 and self.type != "image1d_buffer_t":
            calls._enqueue_copy_image_to_buffer(QUEUE, image, self.buffer, origin, region, 0)
            calls._enqueue_copy_buffer_to_image(QUEUE, self.buffer, second, 0, other, region)
        elif kind == 5 and self.type == "image2d_t":
            shape = *region[::-1], self.channels
            size = np.dtype(self.scalar).itemsize
            strides = self.sides[0] * self.channels * size, self.channels * size, size
            mapped, *_ = cl.enqueue_map_image(QUEUE, image, cl.map_flags.READ | cl.map_flags.WRITE, origin, region,
                                              shape, self.scalar, strides=strides)
            self.reads.append(mapped.copy())
            mapped[...] = self.pixels(region)
            mapped.base.release(QUEUE)

    def run(self):
        kernel, corner = self.draw_kernel(), self.axes * (0,)
        local = [(8,), (4, 2), (4, 2, 2)][self.axes - 1]
        size = tuple(-(-side // group) * group for side, group in zip(self.sides, local))
        for image in self.images:
            self.write(image, corner, self.sides)
        for turn in range(2 + self.below(8)):
            zoom, shift = self.among([0.5, 1, 1.25, 2]), self.among([0, 0.5, -1.75, 3])
            kernel(QUEUE, size, local, *self.images, self.sampler, np.float32(zoom), np.float32(shift), I32(turn))
            self.read(self.images[1], corner, self.sides)
            self.images.reverse()
            for _ in range(self.below(3)):
                self.command()
        QUEUE.finish()  # while the host pointers are still there
        return hashlib.sha256(b"".join(map(bytes, self.reads))).hexdigest()


if __name__ == "__main__":
    for seed in range(int(sys.argv[1]), int(sys.argv[1]) + int(sys.argv[2])):
        print(seed, Program(seed).run(), flush=True)
