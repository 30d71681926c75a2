"""Problems that are larger than a member, and members that are lost."""
import json
import os
import shlex
import signal
import time

import pytest
from harness import ALWAYS, PROGRAMS, needs_pyopencl, run, ways

pytestmark = needs_pyopencl
SMALL = "-n", 4, "--device-type", "cpu", "--device-memory", "4M"


@pytest.fixture(scope="module")
def four(module_bench):
    yield from module_bench.serve(*SMALL)


@pytest.mark.parametrize("program, kernel", [("stencil", "blur"), ("planes", "drift")])
def test_memory_adds_up(bench, four, program, kernel):
    stats = run(bench, four, ["--one-device"], *PROGRAMS, program, 12)
    assert (ways(stats), stats["bytes_spilled"]) == ({kernel: 4}, 0)


@pytest.mark.parametrize("direct", [1, 0], ids=["paged", "looked_up"])
@pytest.mark.parametrize("program", ["many_planes 2000 1024", "many_planes 1000 256", "lattice_in_place"])
def test_packed_pieces_hold_only_their_stretches(bench, program, direct):
    done = bench.run("env", f"FLOTILLA_DIRECT_MEMORY={direct}", "flotilla", "run", *SMALL[:-1], "6M", "--one-device",
                     "--stats", "stats", "--", *PROGRAMS, *program.split())
    assert done.returncode == 0, done.stdout + done.stderr
    stats = json.loads((bench.folder / "stats").read_text())
    assert [kernel["most_pieces"] for kernel in stats["kernels"]] == [4]
    if program == "lattice_in_place":
        assert (stats["bytes_spilled"], stats["kernels"][0]["merged_launches"]) == (0, 0)


@pytest.mark.parametrize("program, devices, mib", [("stencil", 4, 30), ("planes", 4, 30), ("stencil", 1, 7.5)])
def test_what_fits_nowhere_is_streamed(bench, four, program, devices, mib):
    stats = run(bench, four, ["--one-device", "--devices", devices], *PROGRAMS, program, mib, 3)
    assert min(ways(stats).values()) > devices and stats["bytes_spilled"] > 0


def test_the_check_says_what_it_skipped(bench, four):
    told = run(bench, four, ["--one-device", "--check-split"], *PROGRAMS, "stencil", 12, 2)["err"]
    assert "compared 0 of 2 split launches, and skipped 2 of blur, which do not fit one member" in told


def test_a_batch_counts_what_its_jobs_spilled(bench, four):
    job = shlex.join(map(str, ["env", "FLOTILLA_ONE_DEVICE=1", *PROGRAMS, "stencil", 7.5, 3]))
    bench.output("flotilla", "map", "--socket", four, "--stats", "batch.json", "-", stdin=job + "\n")
    assert json.loads((bench.folder / "batch.json").read_text())["bytes_spilled"] > 0


def test_svm_stays_whole_beside_buffers_that_do_not_fit(bench, four):
    stats = run(bench, four, ["--one-device"], *PROGRAMS, "pointers", 9)
    assert ways(stats)["sum_rows"] == ways(stats)["fold"] == 4


def test_a_program_sizes_itself_to_the_cluster(bench, four):
    stats = run(bench, four, ["--one-device", "--report-memory", "sum"], *PROGRAMS, "sized_by_report")
    assert (stats["bytes_to_nodes"], stats["bytes_spilled"]) == (12 << 20, 0)


def test_a_refusal_names_the_argument_the_sizes_and_the_line(bench, four):
    tickets, *_, table = run(bench, four, ["--one-device"], *PROGRAMS, "too_large", 8)["err"].splitlines()
    assert all(word in tickets for word in ("take_ticket", "(tickets) has 8388608", "holds 4194304", "line 3:"))
    assert all(word in table for word in ("look_up", "(table) has 8388608", "holds 4194304", "line 20:"))


def test_an_explicit_split_needs_no_slices_and_a_wrong_one_gets_a_warning(bench, four):
    stats = run(bench, four, [], *PROGRAMS, "explicit", 8)
    assert ways(stats) == {"increment": 4, "fold": 4}
    assert stats["err"].count("the slice for argument 0 (x) of kernel increment is too narrow") == 1


@pytest.mark.parametrize("kernel, mib", [("fold", 1), ("increment", 12)], ids=["merging", "streaming"])
def test_a_killed_member_gives_errors_and_no_wrong_byte(bench, kernel, mib):
    process = bench.start("flotilla", "run", *SMALL[2:], "-n", 3, "--timeout", 60, *ALWAYS, "--stats", "stats.json",
                          "--", *PROGRAMS, "survive", kernel, mib)
    bench.read_until(process.stdout, "ready")
    victim = bench.ranks()[2]
    killed = time.time()
    os.kill(victim, signal.SIGKILL)
    done = bench.finish(process)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "rank 2 on" in done.stderr
    assert float(done.stdout.split()[2]) - killed < 30, "the error has waited for the timeout"
    kernels = json.loads((bench.folder / "stats.json").read_text())["kernels"]
    (struck,) = [each for each in kernels if each["name"] == kernel]
    assert struck["merged_launches"] >= 2 if kernel == "fold" else struck["most_pieces"] > 3
