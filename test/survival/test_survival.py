"""`--survive`, with real ranks that are killed and frozen."""
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import Bench

KILL_RANKS = Path(__file__).parents[2] / "scripts/kill-ranks"


def launch(bench, ranks, *options, mode="sail"):
    return bench.start("flotilla", "run", "-n", ranks, "--device-type", "cpu", "--timeout", 2, "--one-device", *options,
                       "--", Bench.castaway, *mode.split())


def under_way(bench, *arguments, **options):
    process = launch(bench, *arguments, **options)
    return process, bench.read_until(process.stdout, "under way")


def check_voyage(bench, process, earlier):
    done = bench.finish(process)
    assert done.returncode == 0, done.stderr
    rounds = [int(number) for number in re.findall(r"round (\d+) has", earlier + done.stdout)]
    assert rounds == list(range(6, 7 * len(rounds), 7))
    assert f"{len(rounds)} lines were printed, and every byte is right" in done.stdout
    return done.stderr


@pytest.mark.parametrize("options", [["--survive"], ["--survive=50ms", "--split", "always"],
                                     ["--survive=50ms", "--split", "always", "--network-only"]], ids=" ".join)
def test_a_lost_rank_costs_one_notice(bench, options):
    process, earlier = under_way(bench, 3, *options)
    time.sleep(0.3)
    os.kill(bench.ranks()[1], signal.SIGKILL)
    notice = check_voyage(bench, process, earlier)
    assert notice.count("\n") == 1 and "rank 1" in notice, notice


@pytest.mark.parametrize("how, interval", [("whole", "20ms"), ("whole", "1m"), ("linked", "20ms")])
def test_global_variables_outlive_the_members_that_had_them(bench, how, interval):
    process, _ = under_way(bench, 4, f"--survive={interval}", "--split", "always", mode=f"remember {how}")
    time.sleep(0.3)
    ranks = bench.ranks()
    for rank in 1, 3:
        os.kill(ranks[rank], signal.SIGKILL)
    done = bench.finish(process)
    assert done.returncode == 0 and "every variable is right" in done.stdout, done.stderr
    assert len(done.stderr.splitlines()) == 2, done.stderr


def test_a_variable_that_keeps_an_address_gets_a_notice(bench):
    done = bench.finish(launch(bench, 2, "--survive", mode="remember address"))
    assert done.returncode == 0 and "--survive does not cover global variables" in done.stderr, done.stderr


def test_without_it_the_same_loss_gives_an_error(bench):
    process, _ = under_way(bench, 3, "--split", "always")
    os.kill(bench.ranks()[1], signal.SIGKILL)
    assert "gave OpenCL error" in bench.finish(process).stderr


def test_random_kills_and_freezes():
    for more in [], ["--freeze"]:
        done = subprocess.run([KILL_RANKS, "2", "--survive", "--build", Bench.build, *more], capture_output=True,
                              text=True)
        assert done.returncode == 0 and "2 runs: 2 right answer" in done.stdout, done.stdout + done.stderr


def test_random_programs_give_no_wrong_byte_and_end_whether_they_survive_or_not():
    done = subprocess.run([KILL_RANKS, "4", "--options", "--one-device --split always --survive", "--build",
                           Bench.build], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_both_copies_at_once_give_an_error_and_its_reason(bench):
    process, _ = under_way(bench, 3, "--survive=10ms", "--split", "always")
    time.sleep(1)
    ranks = bench.ranks()
    for sent in signal.SIGSTOP, signal.SIGKILL:
        for rank in 1, 2:
            os.kill(ranks[rank], sent)
    done = bench.finish(process)
    assert "both copies of some bytes" in done.stderr and "gave OpenCL error" in done.stderr, done.stderr


def test_a_second_run_that_differs_gives_an_error(bench):
    process, _ = under_way(bench, 3, "--survive=1m", mode="race")
    os.kill(bench.ranks()[1], signal.SIGKILL)
    done = bench.finish(process)
    assert "other bytes than the program has already read" in done.stderr, done.stderr
    assert "gave OpenCL error" in done.stderr and "a wrong byte" not in done.stderr


def test_a_kernel_that_crashes_its_members_does_not_take_them_all(bench):
    done = bench.finish(launch(bench, 6, "--survive", mode="crash"))
    assert "a rank was lost in each of 4 runs of crash" in done.stderr and done.returncode == 1, done.stderr
    assert len(set(re.findall(r"rank (\d) on", done.stderr))) == 4


def test_a_client_of_a_pool_survives(bench):
    for socket in bench.serve("-n", 3, "--device-type", "cpu"):
        process = bench.start("flotilla", "run", "--socket", socket, "--one-device", "--survive=50ms", "--split",
                              "always", "--", Bench.castaway)
        earlier = bench.read_until(process.stdout, "under way")
        os.kill(bench.ranks()[2], signal.SIGKILL)
        check_voyage(bench, process, earlier)


def test_the_example(bench):
    done = bench.run(Path(__file__).parents[2] / "examples/survive.sh", Bench.build)
    assert done.returncode == 0 and "rank 2 on" in done.stderr, done.stdout + done.stderr


@pytest.mark.parametrize("options, cause", [
    (["--survive"], "requires --one-device"), (["--one-device", "--survive=soon"], "soon"),
    (["--one-device", "--survive=3us"], "1ms at least")])
def test_a_refusal_names_its_cause(bench, options, cause):
    assert cause in bench.refusal("flotilla", "run", *options, "--", "true", status=2)
