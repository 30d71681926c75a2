"""What the one device splits, and what it says of the rest. The programs check their own bytes."""
import json
import os

import pytest
from harness import ALWAYS, PROGRAMS, MiB, needs_pyopencl, run, ways

pytestmark = needs_pyopencl


@pytest.fixture(scope="module")
def three(module_bench):
    yield from module_bench.serve("-n", 3, "--device-type", "cpu")


def test_a_stencil_moves_only_its_edges(bench, three):
    stats = run(bench, three, ALWAYS, *PROGRAMS, "stencil", 6, 10)
    assert ways(stats) == {"blur": 3}
    assert stats["bytes_to_nodes"] == stats["bytes_from_nodes"] == 3 * MiB
    assert stats["bytes_between_nodes"] == 10 * 4 * 2048


@pytest.mark.parametrize("program", ["planes", "rows_then_columns", "positions", "transfers", "merges", "search"])
def test_pieces_give_the_bytes_of_the_whole(bench, three, program):
    stats = run(bench, three, ALWAYS, *PROGRAMS, program)
    assert set(ways(stats).values()) == {3}, stats["kernels"]


def test_a_merge_takes_each_value_whole_or_else_the_launch_runs_whole(bench, three):
    stats = run(bench, three, ALWAYS, *PROGRAMS, "races")
    assert {name for name, pieces in ways(stats).items() if pieces == 1} == {"counted_bytes"}


def test_a_variable_is_found_where_the_driver_allows_it_unasked(bench):
    # PoCL 3 allows it only in OpenCL C 2.0, which later versions refuse.
    versions = bench.output(PROGRAMS[0], "-c", "import pyopencl; print([p.version for p in pyopencl.get_platforms()])")
    done = bench.run("flotilla", "run", "-n", 3, "--device-type", "cpu", "--one-device", "--", *PROGRAMS, "variables",
                     env={"POCL_EXTRA_BUILD_FLAGS": "-cl-std=CL2.0"} if "PoCL 3." in versions else {})
    assert done.returncode == 0, done.stderr


def test_a_source_is_read_as_the_driver_reads_it(bench):
    bench.output("flotilla", "run", "-n", 3, "--device-type", "cpu", *ALWAYS, "--stats", "stats", "--", *PROGRAMS,
                 "dialects", env={"POCL_EXTRA_BUILD_FLAGS": "-cl-single-precision-constant -DINNER=0 -DOUTER=INNER"})
    kernels = json.loads((bench.folder / "stats").read_text())["kernels"]
    assert [kernel["most_pieces"] for kernel in kernels] == 11 * [3], kernels


def test_the_programs_own_build_flags_reach_the_analysis_and_the_variant(bench):
    bench.output("flotilla", "run", "-n", 3, "--device-type", "cpu", *ALWAYS, "--stats", "stats", "--",
                 bench.build / "test/guest/guest-program", "set-build-flags")
    kernels = json.loads((bench.folder / "stats").read_text())["kernels"]
    assert [kernel["split_launches"] for kernel in kernels] == [2], kernels


def test_a_region_that_shrinks_stays_with_its_members(bench, three):
    stats = run(bench, three, ALWAYS, *PROGRAMS, "elimination")
    assert stats["kernels"]["eliminate"]["split_launches"] == 599 - 8  # the last have one work-group
    assert stats["bytes_between_nodes"] < 20 * stats["bytes_to_nodes"]


def test_pointer_arguments_split_as_buffers_do(bench, three):
    stats = run(bench, three, [*ALWAYS, "--check-split"], *PROGRAMS, "pointers")
    assert ways(stats) == {"increment": 3, "sum_rows": 3, "fold": 3}


def test_maps_that_share_a_devices_memory_give_the_same_bytes(bench, three):
    run(bench, three, [], *PROGRAMS, "transfers")


def test_never_means_never(bench, three):
    stats = run(bench, three, ["--one-device", "--split", "never"], *PROGRAMS, "stencil")
    assert (ways(stats), stats["bytes_between_nodes"]) == ({"blur": 1}, 0)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_auto_splits_a_long_kernel_at_its_first_launch_and_leaves_a_short_one(bench, three):
    kernels = run(bench, three, ["--one-device"], *PROGRAMS, "heavy_and_light")["kernels"]
    assert kernels["churn"]["split_launches"] == 1
    assert kernels["increment"]["split_launches"] <= 3 and "gain" in kernels["increment"]["reason"]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_auto_runs_the_slices_of_a_sweep_where_they_lie(bench, three):
    stats = run(bench, three, ["--one-device"], *PROGRAMS, "sweep")
    assert "side by side" in stats["kernels"]["stir_slice"]["reason"] and stats["bytes_between_nodes"] < MiB


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_a_long_run_of_short_launches_gathers_its_buffer_once(bench, three):
    stats = run(bench, three, ["--one-device"], *PROGRAMS, "walk")
    assert MiB <= stats["bytes_between_nodes"] < 2 * MiB  # all of them stay within the first member's third


def test_a_kernel_that_runs_whole_names_its_line(bench, three):
    stats = run(bench, three, [*ALWAYS, "--summary"], *PROGRAMS, "obstacles")
    assert set(ways(stats).values()) == {1} and stats["out"] == 4 * "group of 4\n"
    for name, line, word in ("take_ticket", 3, "atomic"), ("announce", 7, "volatile"):
        reason = stats["kernels"][name]["reason"]
        assert reason.startswith(f"line {line}:") and word in reason and reason in stats["err"]


def test_groups_that_wait_for_each_other_get_a_members_units_or_a_notice(bench, three):
    assert run(bench, three, ["--one-device"], *PROGRAMS, "wait_in_turn")["err"] == ""
    summed = run(bench, three, ["--one-device", "--report-units", "sum"], *PROGRAMS, "wait_in_turn")
    assert "may never end" in summed["err"]


def test_the_check_finds_a_race_and_nothing_else(bench, three):
    found = run(bench, three, [*ALWAYS, "--check-split"], *PROGRAMS, "race", status=125)["err"]
    assert "follow_neighbour gives other bytes split than whole: argument 1 (chain) differs first at byte" in found
    for program, launches in ("stencil", 6), ("merges", 3):
        assert run(bench, three, [*ALWAYS, "--check-split"], *PROGRAMS, program)["err"] == (
            f"flotilla: --check-split compared {launches} of {launches} split launches; 0 ran whole\n")


def test_explain_tells_each_access_and_each_verdict(bench):
    folder = PROGRAMS[-1].parent
    told = bench.output("flotilla", "explain", folder / "obstacles.cl")
    assert "kernel take_ticket (line 2)\n  counter: read and written" in told
    assert "Runs whole: it uses said as volatile (line 7).\n  To change that, drop `volatile`" in told
    assert "each piece updates a copy of totals" in bench.output("flotilla", "explain", folder / "scatters.cl")


def test_explain_takes_options_headers_and_files_as_editors_save_them(bench):
    (bench.folder / "sub dir").mkdir()
    (bench.folder / "sub dir/step.h").write_text("#define STEP (2 * WIDE)\n")
    source = '#include "step.h"\nkernel void k(global int* x) {\n  x[STEP * get_global_id(0)] = 1;\n}\n'
    told = set()
    for saved in source.encode(), source.replace("\n", "\r\n").encode("utf-8-sig"):
        (bench.folder / "sub dir/k.cl").write_bytes(saved)
        told.add(bench.output("flotilla", "explain", "sub dir/k.cl", "--", "-D", "WIDE=3"))
    assert len(told) == 1 and "line 3: writes x[global_id(0) * 6]" in told.pop()
    assert "x[global_id(0) * 8]" in bench.output("flotilla", "explain", "sub dir/k.cl", "--", '-DWIDE=sizeof "a b"')
    assert "WIDE" in bench.refusal("flotilla", "explain", "sub dir/k.cl")
    (bench.folder / "wide.cl").write_text(source, encoding="utf-16")
    assert "UTF-16" in bench.refusal("flotilla", "explain", "wide.cl")
