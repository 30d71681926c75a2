"""Ranks that die or freeze, and what must not be taken for that. patient.cpp checks what the program sees."""
import os
import resource
import signal
import time
from pathlib import Path
from signal import SIGKILL, SIGSTOP

import pytest

TIMEOUT = 2
VICTIM = 2
NETWORK = ["--network-only"]


def patient(bench, *scenario, options=(), ranks=3, timeout=TIMEOUT):
    if "build" in scenario:
        os.mkfifo(bench.folder / "slow.h")
    process = bench.start("flotilla", "run", "-n", ranks, "--device-type", "cpu", "--timeout", timeout, *options, "--",
                          "faults-patient", *scenario)
    bench.read_until(process.stdout, "ready")
    return process


def hold_up_compiler(bench):
    """Returns once a compiler is reading slow.h, which it does until the returned file is closed."""
    def opened():
        try:
            return os.fdopen(os.open(bench.folder / "slow.h", os.O_WRONLY | os.O_NONBLOCK), "w")
        except OSError:
            return None
    header = bench.until(opened)
    assert header
    return header


def check_survival(done):
    loss = f"rank {VICTIM} on {os.uname().nodename} is lost"
    assert done.returncode == 0 and "passed" in done.stdout, done.stdout + done.stderr
    assert done.stdout.count(f"callback: {loss}") == 1, done.stdout
    assert done.stderr.count(loss) == 1, done.stderr


def check_nothing_happened(done):
    assert (done.returncode, done.stdout, done.stderr) == (0, "passed\n", "")


# Over TCP a killed rank can take another with it, so those cases only freeze it; scripts/kill-ranks kills there too.
@pytest.mark.parametrize("activity, number, options", [
    ("idle", SIGKILL, []), ("idle", SIGSTOP, NETWORK), ("kernel", SIGKILL, []), ("kernel", SIGSTOP, []),
    ("upload", SIGKILL, []), ("upload", SIGSTOP, NETWORK), ("download", SIGSTOP, []), ("migration", SIGKILL, []),
    ("migration", SIGSTOP, NETWORK), ("collective", SIGKILL, []), ("collective", SIGSTOP, NETWORK),
    ("flood", SIGKILL, []), ("flood", SIGSTOP, [])], ids=str)
def test_the_rest_goes_on_without_a_rank(bench, activity, number, options):
    process = patient(bench, "lose-device", activity, options=options)
    os.kill(bench.ranks()[VICTIM], number)
    check_survival(bench.finish(process))


@pytest.mark.parametrize("number", [SIGKILL, SIGSTOP], ids=str)
def test_a_rank_is_lost_in_a_build(bench, number):
    process = patient(bench, "lose-device", "build")
    with hold_up_compiler(bench):
        os.kill(bench.ranks()[VICTIM], number)
        check_survival(bench.finish(process))


def test_commands_that_never_start_for_want_of_memory_change_nothing(bench):
    process = patient(bench, "starve")
    rank = bench.ranks()[VICTIM]
    room = int(Path(f"/proc/{rank}/statm").read_text().split()[0]) * resource.getpagesize() + (192 << 20)
    resource.prlimit(rank, resource.RLIMIT_AS, (room, room))
    done = bench.finish(process)
    assert done.returncode == 0 and "passed" in done.stdout, done.stdout + done.stderr


def test_old_bytes_do_not_pass_for_the_result_of_a_refused_launch(bench):
    assert "passed" in bench.output("flotilla", "run", "-n", 2, "--device-type", "cpu", "--", "faults-patient",
                                    "miss-refusals")


@pytest.mark.parametrize("kernel", ["crash", "overflow"])
def test_a_kernel_that_crashes_its_device_is_named_without_a_wait_for_silence(bench, kernel):
    done = bench.finish(patient(bench, "lose-device", kernel, timeout=1000))
    check_survival(done)
    assert f"is lost: it ended with signal 11 (Segmentation fault) in kernel {kernel}\n" in done.stderr


@pytest.mark.parametrize("options", [[], NETWORK], ids=["shared", "private"])
def test_a_load_just_outside_a_buffer_crashes_nothing(bench, options):
    check_nothing_happened(bench.run("flotilla", "run", "-n", 1, "--device-type", "cpu", *options, "--",
                                     "faults-patient", "edges"))


@pytest.mark.parametrize("options", [[], NETWORK], ids=["local", "remote"])
def test_a_rank_that_was_given_up_is_ended_first_if_it_is_local_and_else_when_it_thaws(bench, options):
    server = bench.start("flotilla", "serve", "--socket", "pool", "-n", 2, "--timeout", TIMEOUT, *options)
    bench.read_until(server.stdout, "ready")
    frozen = bench.ranks()[VICTIM]
    os.kill(frozen, SIGSTOP)
    bench.read_until(server.stderr, "is lost")
    if options:
        os.kill(frozen, signal.SIGCONT)
        bench.until(lambda: VICTIM not in bench.ranks())
    assert VICTIM not in bench.ranks()
    assert " lost " in bench.output("flotilla", "status", "--socket", "pool")
    assert bench.output("flotilla", "run", "--socket", "pool", "launcher-workload", "bounce", 3) == ""
    server.terminate()
    assert bench.finish(server).returncode == 0


def test_a_site_launcher_that_ends_the_job_leaves_a_line_and_a_status(bench):
    process = bench.start(*bench.mpirun, "-n", 3, "flotilla", "run", "--", "faults-patient", "lose-device", "idle")
    bench.read_until(process.stdout, "ready")
    os.kill(bench.ranks()[VICTIM], SIGKILL)
    done = bench.finish(process)
    line = f"flotilla: rank {VICTIM} on {os.uname().nodename} has ended with signal 9"
    assert done.returncode != 0 and (done.stdout + done.stderr).count(line) == 1, done.stdout + done.stderr


@pytest.mark.parametrize("activity, number, options", [
    ("kernel", SIGKILL, []), ("migration", SIGSTOP, []), ("upload", SIGKILL, NETWORK)], ids=str)
def test_every_call_fails_without_the_host_rank(bench, activity, number, options):
    process = patient(bench, "lose-host", activity, options=options, ranks=2)
    os.kill(bench.ranks()[0], number)
    done = bench.finish(process)
    assert done.returncode == 0 and "passed" in done.stdout, done.stdout + done.stderr
    assert done.stderr.count("flotilla: the host rank has") == 1, done.stderr


@pytest.mark.parametrize("number", [SIGKILL, SIGSTOP])
def test_a_program_that_gives_up_the_host_rank_ends_its_local_ranks_first(bench, number):
    server = bench.start("flotilla", "serve", "--socket", "pool", "-n", 2, "--device-type", "cpu", "--timeout", TIMEOUT)
    bench.read_until(server.stdout, "ready")
    (keeper,) = (pid for pid, (name, _) in bench.processes().items() if name == "flotilla-keeper")
    process = bench.start("faults-patient", "lose-host", "kernel", env={
        "FLOTILLA_SOCKET": str(bench.folder / "pool"),
        "OCL_ICD_VENDORS": str(bench.build / "lib/flotilla/libflotilla_icd.so"), "OCL_ICD_FILENAMES": ""})
    bench.read_until(process.stdout, "ready")
    ranks = bench.ranks()
    # Neither the keeper nor the rank itself may be what ends it.
    for pid, sent in (keeper, SIGSTOP), (ranks[VICTIM], SIGSTOP), (ranks[0], number):
        os.kill(pid, sent)
    done = bench.finish(process)
    left = bench.ranks()
    os.kill(keeper, signal.SIGCONT)
    assert "passed" in done.stdout and VICTIM not in left, done.stdout + done.stderr
    bench.finish(server)


def test_a_long_kernel_is_no_death(bench):
    check_nothing_happened(bench.run("flotilla", "run", "-n", 2, "--device-type", "cpu", "--timeout", TIMEOUT, "--",
                                     "faults-patient", "long-kernel", 1.2 * TIMEOUT))


def test_a_long_build_is_no_death(bench):
    process = patient(bench, "work", "build", ranks=2)
    with hold_up_compiler(bench):
        time.sleep(1.5 * TIMEOUT)
        (bench.folder / "empty").touch()
        (bench.folder / "empty").replace(bench.folder / "slow.h")
    check_nothing_happened(bench.finish(process))


@pytest.mark.parametrize("whole_job", [False, True])
def test_a_stopped_application_or_a_suspended_job_is_no_death(bench, whole_job):
    process = patient(bench, "work", "download", ranks=2)
    stopped = [pid for pid, (name, _) in bench.processes().items() if whole_job or name == "faults-patient"]
    for number, seconds in (SIGSTOP, 1.5 * TIMEOUT), (signal.SIGCONT, 0.3):
        bench.signal_each(stopped, number)
        time.sleep(seconds)
    check_nothing_happened(bench.finish(process))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, SIGKILL], ids=str)
def test_ending_the_launcher_in_a_transfer_leaves_nothing(bench, number):
    process = patient(bench, "work", "migration", ranks=2)
    assert len(bench.ranks()) == 3
    process.send_signal(number)
    bench.check_clean()
    assert bench.finish(process).returncode == -number


def test_sigusr1_names_the_kernel_that_others_wait_for(bench):
    process = patient(bench, "work", "kernel", ranks=2)
    process.send_signal(signal.SIGUSR1)
    assert "spin" in bench.read_until(process.stderr, "is running")
    process.terminate()
    assert bench.finish(process).returncode == -signal.SIGTERM
