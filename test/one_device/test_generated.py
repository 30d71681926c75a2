"""Generated whole programs give the native driver's bytes. SEEDS and FIRST_SEED choose them."""
import os

from harness import ALWAYS, PROGRAMS, needs_pyopencl, run

pytestmark = needs_pyopencl
GENERATED = *PROGRAMS[:-1], PROGRAMS[-1].with_name("generated.py")


def test_whole_programs_give_native_bytes_under_auto(bench, pool):
    seeds = os.environ.get("FIRST_SEED", 1), int(os.environ.get("SEEDS", 20))
    native = bench.output(*GENERATED, *seeds).splitlines()
    stats = run(bench, pool, ["--one-device"], *GENERATED, *seeds)
    assert stats["out"].splitlines() == native and len(native) == seeds[1]
    assert any(kernel["split_launches"] > 0 for kernel in stats["kernels"].values())
    assert any(loop["rounds"] > 10 and loop["members"] > 1 for loop in stats["loops"])


def test_whole_programs_give_native_bytes_with_every_launch_split(bench, pool):
    seeds = os.environ.get("FIRST_SEED", 1), int(os.environ.get("SEEDS", 20)) // 2
    stats = run(bench, pool, ALWAYS, *GENERATED, *seeds)
    assert stats["out"] == bench.output(*GENERATED, *seeds)
    assert any(kernel["inspections"] > 1 for kernel in stats["kernels"].values())
