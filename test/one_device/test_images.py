"""Kernels that take images are split. SEEDS and FIRST_SEED choose the generated programs."""
import os

import pytest
from harness import ALWAYS, PROGRAMS, needs_pyopencl, run, ways

pytestmark = needs_pyopencl
IMAGES = *PROGRAMS[:-1], PROGRAMS[-1].with_name("images.py")
GENERATED = *PROGRAMS[:-1], PROGRAMS[-1].with_name("generated_images.py")


@pytest.fixture(scope="module")
def three(module_bench):
    yield from module_bench.serve("-n", 3, "--device-type", "cpu")


def test_a_stencil_with_copies_and_fills_moves_only_its_edges(bench, three):
    stats = run(bench, three, ALWAYS, *IMAGES, "stencil", 6)
    assert ways(stats) == {"smooth": 3}
    assert stats["bytes_to_nodes"] == stats["bytes_from_nodes"] == 512 * 768 * 4
    assert stats["bytes_between_nodes"] <= 6 * 4 * 2048


def test_a_table_is_replicated_once_and_a_scatter_runs_whole(bench, three):
    kernels = run(bench, three, ALWAYS, *IMAGES, "scatter")["kernels"]
    assert kernels["look_up"]["split_launches"] == 5
    assert kernels["look_up"]["bytes_between_nodes"] == 2 * 64 * 64 * 4 + 2 * 1024 * 4
    assert kernels["plot"]["split_launches"] == 0
    assert kernels["plot"]["reason"].startswith("line 16: it may write anywhere in to, and images are not merged")


def test_an_image_may_share_its_bytes_with_a_buffer(bench, three):
    assert ways(run(bench, three, [*ALWAYS, "--check-split"], *IMAGES, "aliased")) == {"fold": 3}


def test_the_check_compares_images(bench, three):
    found = run(bench, three, [*ALWAYS, "--check-split"], *IMAGES, "race", status=125)["err"]
    assert "follow_pixel gives other bytes split than whole" in found
    assert run(bench, three, [*ALWAYS, "--check-split"], *IMAGES, "stencil", 2)["err"] == (
        "flotilla: --check-split compared 2 of 2 split launches; 0 ran whole\n")


def test_the_driver_samples_within_the_footprints(bench, three):
    found = run(bench, three, [*ALWAYS, "--check-split"], bench.build / "test/one_device/samplers", 400)["err"]
    assert found == "flotilla: --check-split compared 400 of 400 split launches; 0 ran whole\n"


def test_an_image_is_held_whole_beside_buffers_that_do_not_fit(bench):
    done = bench.run("flotilla", "run", "-n", 3, "--device-type", "cpu", "--one-device", "--device-memory", "1M", "--",
                     *IMAGES, "look_up", 3 << 17)
    assert done.returncode == 0, done.stderr


def test_generated_programs_give_native_bytes(bench, three):
    seeds = os.environ.get("FIRST_SEED", 1), int(os.environ.get("SEEDS", 12))
    native = bench.output(*GENERATED, *seeds).splitlines()
    stats = run(bench, three, ALWAYS, *GENERATED, *seeds)
    assert stats["out"].splitlines() == native and len(native) == seeds[1]
    assert set(ways(stats).values()) == {3}, stats["kernels"]
