"""What a program does with its own process works as it does on a native driver."""
import re
import shutil
from pathlib import Path

import pytest


def command(bench, habit, *options):
    return "flotilla", "run", "-n", 3, *options, "--", bench.build / "test/guest/guest-program", habit


def quiet_output(bench, habit, *options, **more):
    done = bench.run(*command(bench, habit, *options), **more)
    # Ranks that share a GPU say so.
    assert (done.returncode, re.sub(r".*more ranks than GPUs.*\n", "", done.stderr)) == (0, "")
    return done.stdout


@pytest.mark.parametrize("habit", ["fork-workers", "write-in-child", "limit-file-size", "exit-in-flight"])
def test_forks_limits_and_exits(bench, habit):
    assert quiet_output(bench, habit) == ""


def test_svm_finds_addresses_in_a_crowded_process(bench):
    # Without randomisation, the addresses that Linux offers the program first are in use on the ranks.
    bench.output("setarch", "--addr-no-randomize", *command(bench, "reserve-addresses", "--device-type", "cpu"))


def test_closed_streams_stay_closed(bench):
    assert quiet_output(bench, "close-streams") == "closed\n" * 3


@pytest.mark.parametrize("options", [[], ["--network-only"]])
def test_kernels_print_in_the_order_of_their_events(bench, options):
    lines = quiet_output(bench, "print-chains", *options).splitlines()
    for who in "01":
        assert [line for line in lines if line.startswith(who)] == [f"{who} says {n}" for n in range(3000)]


@pytest.mark.parametrize("habit, wanted", [
    ("print-narrow", "before\n1 says 2\nafter\n"), ("print-wide", "before\n1 says 2\nafter\n"),
    ("print-while-locked", "1 says 2\n"), ("print-without-blocking", "1 says 2\n" * 20_000)], ids=range(4))
def test_kernels_print_however_the_program_uses_its_output(bench, habit, wanted):
    assert quiet_output(bench, habit) == wanted


def test_a_tiny_buffer_takes_less_than_a_page(bench):
    def memory_when(holding):
        bench.read_until(process.stdout, f"holding {holding}")
        texts = [Path(f"/proc/{pid}/status").read_text() for pid in bench.processes()]
        process.stdin.write("\n")
        process.stdin.flush()
        return sum(1024 * int(size) for text in texts for size in re.findall(r"RssAnon:\s*(\d+)", text))

    if "libasan" in bench.output("ldd", bench.flotilla) or "libtsan" in bench.output("ldd", bench.flotilla):
        pytest.skip("sanitizers pad every allocation")
    process = bench.start(*command(bench, "keep-tiny-buffers", "--device-type", "cpu"))
    before, after = memory_when(500), memory_when(5500)
    assert bench.finish(process).returncode == 0
    assert 0 < (after - before) / 5000 < 4096


def test_driver_variables_that_miss_the_ranks_are_named(bench):
    said = bench.run(*command(bench, "set-driver-variables")).stderr
    assert "sets CUDA_CACHE_MAXSIZE, POCL_AFFINITY, which" in said and "-x NAME=VALUE" in said
    passed = "-x", "POCL_AFFINITY=0", "-x", "CUDA_CACHE_MAXSIZE=1000000"
    assert quiet_output(bench, "set-driver-variables", *passed, "-x", "POCL_EXTRA_BUILD_FLAGS=-DLATE") == ""
    said = bench.run(*command(bench, "set-driver-variables", *passed, "-x", "POCL_EXTRA_BUILD_FLAGS=-DEARLY")).stderr
    assert "changes POCL_EXTRA_BUILD_FLAGS, but PoCL also adds" in said


def test_the_programs_own_build_flags_reach_its_kernels(bench):
    assert quiet_output(bench, "set-build-flags", "--device-type", "cpu") == ""


def test_a_cache_of_binaries_serves_native_runs_too(bench):
    def natively():
        return bench.output(bench.build / "test/guest/guest-program", "cache-binary")

    runs = [quiet_output(bench, "cache-binary"), natively(), quiet_output(bench, "cache-binary"), natively()]
    assert runs == ["miss\n", "miss\n", "hit\n", "hit\n"]


def test_a_driver_may_bring_its_own_cxx_runtime(bench):
    """As conda's do, which load only if no older one is there before them."""
    if re.search("lib[at]san", bench.output("ldd", bench.flotilla)):
        pytest.skip("sanitizers need the shared one")
    bench.output(*command(bench, "set-driver-variables"), env={"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": "loaded"})
    logs = [path.read_text().rpartition("transferring control: ")[::2] for path in bench.folder.glob("loaded.*")]
    ranks = [(start, rest) for start, rest in logs if "flotilla-rank" in rest.splitlines()[0] and "libOpenCL" in rest]
    assert ranks
    prefix_of_mpi = str(Path(shutil.which(bench.launcher)).parents[1])  # conda's MPI needs conda's own, which is new
    for start, rest in ranks:
        until_driver = re.split(r"dynamically loaded by \S*libOpenCL", rest)[0]
        before = start.rpartition("transferring control: ")[2] + until_driver
        users = re.findall(r"file=libstdc\+\+.*(?:needed|loaded) by (\S+)", before)
        assert [user for user in users if not user.startswith(prefix_of_mpi + "/") or prefix_of_mpi == "/usr"] == []
