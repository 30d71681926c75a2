"""Kernels whose addresses come from index arrays. The programs check their own bytes."""
import pytest
from harness import ALWAYS, PROGRAMS, needs_pyopencl, run, ways

pytestmark = needs_pyopencl
INDEXED = *PROGRAMS[:-1], PROGRAMS[-1].with_name("indexed.py")
ROWS = 3 << 13
CHANGES = "write", "parent", "copy", "kernel", "map", "pointer", "svm"


@pytest.fixture(scope="module")
def three(module_bench):
    yield from module_bench.serve("-n", 3, "--device-type", "cpu")


def steady(bench, pool, *command):
    """The statistics of eight steps, and the bytes of each of the last four."""
    four, eight = (run(bench, pool, ALWAYS, *INDEXED, *command, steps) for steps in (4, 8))
    return eight, (eight["bytes_between_nodes"] - four["bytes_between_nodes"]) / 4


def test_a_sparse_solver_is_inspected_once_and_moves_only_its_halos(bench, three):
    stats, moved = steady(bench, three, "solve", ROWS)
    assert set(ways(stats).values()) == {3} and stats["kernels"]["multiply"]["inspections"] == 1
    assert 0 < moved <= 4 * 64 * 4
    (plan,) = stats["kernels"]["multiply"]["plans"]
    assert [each["sharing"] for each in plan["arguments"]] == ["cut", "inspected", "inspected", "inspected", "cut"]
    told = bench.output("flotilla", "explain", INDEXED[-1].with_suffix(".cl"))
    assert "Shared out: inspected, through first and column (line 6)." in told


def test_a_scattered_halo_moves_only_its_elements(bench, three):
    assert 0 < steady(bench, three, "far_neighbours")[1] <= 4 * (ROWS // 256 + 4 * 8 + 2)


def test_writes_that_are_found_apart_need_no_merge(bench, three):
    kernels = run(bench, three, ALWAYS, *INDEXED, "scatters")["kernels"]
    assert [(kernels[name]["split_launches"], kernels[name]["merged_launches"], kernels[name]["inspections"])
            for name in ("scatter", "deposit")] == [(3, 0, 1), (3, 3, 1)]


def test_the_bounds_of_a_small_table_keep_writes_apart_though_it_changes_each_time(bench, three):
    book = run(bench, three, ALWAYS, *INDEXED, "ledger", 0, 1, 2, 3, 2, 1)["kernels"]["book"]
    assert (book["split_launches"], book["merged_launches"], book["inspections"]) == (6, 0, 0)


@pytest.mark.parametrize("stray", [4, -1])
def test_a_value_past_a_tables_earlier_bounds_counts(bench, three, stray):
    assert run(bench, three, ALWAYS, *INDEXED, "ledger", 0, 0, stray)["kernels"]["book"]["split_launches"] == 3


@pytest.mark.parametrize("way", CHANGES)
def test_a_table_is_read_again_however_it_changes(bench, three, way):
    book = run(bench, three, ALWAYS, *INDEXED, "table_changes", way)["kernels"]["book"]
    assert (book["split_launches"], book["inspections"]) == (3, 1)


def test_indices_are_inspected_again_however_they_change(bench, three):
    gather = run(bench, three, ALWAYS, *INDEXED, "changes", *CHANGES)["kernels"]["gather"]
    assert (gather["split_launches"], gather["inspections"]) == (9 * len(CHANGES), 3 * len(CHANGES))


def test_only_a_write_to_the_indices_own_bytes_ends_an_inspection(bench, three):
    assert run(bench, three, ALWAYS, *INDEXED, "one_pool")["kernels"]["gather"]["inspections"] == 1


def test_indices_that_the_kernel_never_follows_may_be_anything(bench, three):
    assert run(bench, three, ALWAYS, *INDEXED, "garbage")["kernels"]["walk"]["inspections"] == 1


def test_a_triangle_that_is_found_by_a_square_root_stays_with_its_members(bench, three):
    stats, moved = steady(bench, three, "triangle")
    assert ways(stats) == {"flip": 3} and moved < 255 * 255 * 4 / 16


def test_rounds_that_need_each_other_stay_with_their_work_item(bench, three):
    assert run(bench, three, ALWAYS, *INDEXED, "dependent_rounds")["kernels"]["add_scaled"]["split_launches"] == 1


def test_a_sparse_matrix_may_be_larger_than_a_member(bench):
    for pool in bench.serve("-n", 4, "--device-type", "cpu", "--device-memory", "4M"):
        stats = run(bench, pool, ["--one-device"], *INDEXED, "solve", 7 * ROWS, 3)
        assert (ways(stats)["multiply"], stats["bytes_spilled"]) == (4, 0)
        assert ways(run(bench, pool, ["--one-device"], *INDEXED, "solve", 4 * ROWS, 3, "skewed"))["multiply"] == 4
        assert ways(run(bench, pool, ["--one-device", "--devices", 1], *INDEXED, "solve", 4 * ROWS, 2))["multiply"] > 1
        trade = run(bench, pool, ["--one-device"], *INDEXED, "mesh", 12 * ROWS)["kernels"]["trade"]
        assert (trade["most_pieces"], trade["inspections"]) == (4, 1)
