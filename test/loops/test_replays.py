"""Loops that real ranks replay from their templates."""
import json
import os
import re
import signal
import time
from pathlib import Path

import pytest
from conftest import Bench

LOOPER = Bench.build / "test/loops/looper"
SPLIT = "--one-device", "--split", "always"
ONE_THREAD = {"POCL_MAX_PTHREAD_COUNT": "1", "POCL_CPU_MAX_CU_COUNT": "1"}
TREE = 18  # more ranks than the application sends to itself


def replayed_commands(bench, *command):
    done = bench.run("flotilla", "run", "--device-type", "cpu", *command, env={"FLOTILLA_LOG": "debug", **ONE_THREAD})
    assert done.returncode == 0, done.stdout + done.stderr[-2000:]
    return sum(int(count) for count in re.findall(r"(\d+) commands of a loop were replayed", done.stderr))


@pytest.mark.parametrize("options", [("-n", 1), ("-n", 3, *SPLIT), ("-n", 3, "--network-only", *SPLIT),
                                     ("-n", TREE, *SPLIT)], ids=["plain", "split", "network", "tree"])
def test_commands_of_every_kind_are_replayed_with_their_own_values(bench, options):
    assert replayed_commands(bench, *options, "--", LOOPER, "solve", 100) >= 6 * 70


def test_a_loop_over_several_plain_devices_is_replayed_with_its_events(bench):
    assert replayed_commands(bench, "-n", 3, "--", LOOPER, "ring", 200) >= 3 * 150


@pytest.mark.parametrize("options", [("-n", 1), ("-n", 3, *SPLIT)], ids=["plain", "split"])
def test_launches_on_the_programs_own_memory_are_replayed_between_its_waits(bench, options):
    """A plain device does not wait for the analysis. When that comes, the launch changes, which can cost two bursts."""
    assert replayed_commands(bench, *options, "--", LOOPER, "host", 30) >= 30 * 32


def test_the_statistics_count_the_replayed_rounds_of_a_real_program(bench):
    bench.output("flotilla", "run", "-n", 2, "--device-type", "cpu", "--one-device", "--stats", "stats", "--",
                 bench.build / "benchmarks/plain_solver", 2, 4, env={"BENCHMARK_SHRINK": "2"})
    loops = json.loads((bench.folder / "stats").read_text())["loops"]
    assert len(loops) == 3
    for loop in loops:
        assert loop["rounds"] / 2 < loop["replayed_rounds"] < loop["rounds"]


def test_a_trace_shows_each_piece_and_transfer_of_replayed_rounds(bench):
    def spans(rounds):
        assert replayed_commands(bench, "-n", 3, *SPLIT, "--trace", "trace", "--", LOOPER, "solve", rounds) > 0
        events = json.loads((bench.folder / "trace").read_text())["traceEvents"]
        names = [event["name"] for event in events if event["ph"] == "X"]
        return names.count("smooth"), sum(name.startswith("buffer") for name in names)

    (few_pieces, few_transfers), (pieces, transfers) = spans(20), spans(40)
    assert (few_pieces, pieces) == (3 * 20, 3 * 40)
    assert transfers - few_transfers >= 20 * (4 + 3)  # the halos and the parts of the read, at least


@pytest.mark.parametrize("ranks, victim", [(3, 2), (TREE, 1)], ids=["a leaf", "the root of the tree"])
def test_a_rank_that_is_lost_in_a_loop_gives_an_error(bench, ranks, victim):
    run = bench.start("flotilla", "run", "-n", ranks, "--device-type", "cpu", *SPLIT, "--", LOOPER, "until-lost",
                      env=ONE_THREAD)
    bench.read_until(run.stdout, "looping")
    os.kill(bench.ranks()[victim], signal.SIGKILL)
    done = bench.finish(run)
    assert done.stdout == "failed with -5\n", done.stderr


def usage(pid):
    """Its private memory in KiB, and its processor time in ticks."""
    memory = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]
    return int(memory), sum(map(int, Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[11:13]))


@pytest.mark.parametrize("loops, rounds", [(1, int(os.environ.get("ROUNDS", 100_000))), (10_000, 8)])
def test_memory_stays_flat_and_a_kept_template_uses_no_core(bench, loops, rounds):
    run = bench.start("flotilla", "run", "-n", 1, "--device-type", "cpu", "--", LOOPER, "endure", loops, rounds)
    bench.read_until(run.stdout, "early")
    watched = [pid for pid, (name, _) in bench.processes().items() if name in ("flotilla-rank", "looper")]
    early = [usage(pid) for pid in watched]
    print(file=run.stdin, flush=True)
    bench.read_until(run.stdout, "late")
    late = [usage(pid) for pid in watched]
    time.sleep(2)
    idle = [usage(pid) for pid in watched]
    assert bench.finish(run).returncode == 0
    for before, after, last in zip(early, late, idle):
        assert after[0] - before[0] < 4096
        assert last[1] - after[1] <= os.sysconf("SC_CLK_TCK") // 5
