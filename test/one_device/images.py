"""Programs on images, each of which checks its bytes: images.py NAME [ARGUMENT...]"""
import sys

import numpy as np
import pyopencl as cl
from programs import CONTEXT, QUEUE, U32, check, kernels, noise, upload

CODE = kernels("images")
BYTES = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNSIGNED_INT8)


def image_of(pixels):
    image = cl.Image(CONTEXT, cl.mem_flags.READ_WRITE, BYTES, pixels.shape[1::-1])
    cl.enqueue_copy(QUEUE, image, pixels, origin=(0, 0), region=image.shape)
    return image


def check_image(image, expected):
    pixels = np.empty_like(expected)
    cl.enqueue_copy(QUEUE, pixels, image, origin=(0, 0), region=image.shape)
    np.testing.assert_array_equal(pixels, expected)


def stencil(steps=6, width=512, height=768):
    """Each step's result is copied back, and a stripe of it is painted."""
    pixels = noise((height, width, 4), 256, np.uint8)
    a, b = image_of(pixels), cl.Image(CONTEXT, cl.mem_flags.READ_WRITE, BYTES, (width, height))
    for step in range(int(steps)):
        CODE["smooth"](QUEUE, (width, height), None, a, b)
        cl.enqueue_copy(QUEUE, a, b, src_origin=(0, 0), dest_origin=(0, 0), region=(width, height))
        cl.enqueue_fill_image(QUEUE, a, np.full(4, step, U32), (8, 0), (8, height))
        edged = np.pad(pixels, ((1, 1), (1, 1), (0, 0)), "edge")
        pixels = edged[:-2, 1:-1] + 3 * edged[2:, 2:]
        pixels[:, 8:16] = step
    check_image(a, pixels)


def look_up(count):
    pixels, places = noise((64, 64, 4), 256, np.uint8), noise(int(count))
    table, place = image_of(pixels), upload(places)
    for _ in range(5):
        CODE["look_up"](QUEUE, places.shape, (64,), table, place)
        places = 5 * places + pixels[places >> 26, places & 63, 0]
    check(place, places)
    return pixels, places, table, place


def scatter():
    pixels, places, table, place = look_up(3072)
    CODE["plot"](QUEUE, places.shape, (64,), place, table)
    pixels[places >> 26, places & 63] = 1
    check_image(table, pixels)


def aliased(count=3072):
    words = noise(2 * count)
    buffer = upload(words)
    image = cl.Image(CONTEXT, cl.mem_flags.READ_ONLY, BYTES, (count,), buffer=buffer)
    CODE["fold"](QUEUE, (count,), (64,), image, buffer)
    words[count:] = (words[count - 1::-1] & 255) + words[:count]
    check(buffer, words)


def race():
    image = image_of(np.zeros((97, 4, 4), np.uint8))
    CODE["follow_pixel"](QUEUE, (96,), (1,), image, image).wait()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
