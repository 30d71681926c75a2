"""Runs the programs beside this file on a pool, and gives their statistics."""
import json
import os
from pathlib import Path

import pytest

PYTHON = os.environ.get("FLOTILLA_TEST_PYTHON", "python3")
PROGRAMS = [PYTHON, "-B", Path(__file__).parent / "programs.py"]
ALWAYS = "--one-device", "--split", "always"
MiB = 1 << 20

needs_pyopencl = pytest.mark.skipif(PYTHON.endswith("NOTFOUND"), reason="needs PyOpenCL")


def run(bench, pool, options, *command, status=0):
    """The statistics, with the kernels by name, and with what was printed."""
    done = bench.run("flotilla", "run", "--socket", pool, "--stats", "stats", *options, "--", *command)
    assert done.returncode == status, done.stdout + done.stderr
    stats = json.loads((bench.folder / "stats").read_text())
    return {**stats, "kernels": {kernel["name"]: kernel for kernel in stats["kernels"]}, "out": done.stdout,
            "err": done.stderr}


def ways(stats):
    """Into how many pieces each kernel was split, if all its launches were."""
    return {name: kernel["most_pieces"] if kernel["split_launches"] == kernel["launches"] else 1
            for name, kernel in stats["kernels"].items()}
