"""Signals, the terminal, and ranks that die. The `bench` fixture checks that nothing is left."""
import fcntl
import os
import signal
import termios

import pytest


def holding(bench, *options):
    process = bench.start("flotilla", "run", "-n", 2, *options, "--", "launcher-workload", "hold")
    bench.read_until(process.stdout, "holding")
    return process


@pytest.mark.parametrize("kill, number", [(os.kill, signal.SIGTERM), (os.kill, signal.SIGKILL),
                                          (os.killpg, signal.SIGKILL)])
def test_ending_the_launcher_ends_everything(bench, kill, number):
    script = "trap '' HUP; sleep 1000 & launcher-workload hold; true"
    process = bench.start("flotilla", "run", "-n", 2, "--", "sh", "-c", script)
    bench.read_until(process.stdout, "holding")
    os.kill(bench.ranks()[2], signal.SIGSTOP)
    kill(process.pid, number)
    bench.check_clean()
    assert bench.finish(process).returncode == -number


def test_a_signal_during_start_up_ends_everything(bench):
    process = bench.start("flotilla", "run", "-n", 2, "--", "sleep", 1000)
    assert bench.until(bench.ranks)
    process.terminate()
    assert bench.finish(process).returncode == -signal.SIGTERM


def test_the_program_has_the_terminal_and_gets_ctrl_c_once(bench):
    keyboard, terminal = os.openpty()
    script = "trap 'echo caught' INT; read a; echo got $a; read b; launcher-workload; trap - INT; echo again; "
    script += "exec sleep 1000"
    process = bench.start("flotilla", "run", "-n", 1, "--", "sh", "-c", script, stdin=terminal,
                          preexec_fn=lambda: (signal.signal(signal.SIGINT, signal.SIG_DFL),
                                              fcntl.ioctl(0, termios.TIOCSCTTY, 0)))
    os.write(keyboard, b"typed\n")
    assert bench.read_until(process.stdout, "got") == "got typed\n"
    os.write(keyboard, b"\x03")
    os.write(keyboard, b"\n")
    assert bench.read_until(process.stdout, "again") == "caught\nFlotilla 1\nagain\n"
    os.write(keyboard, b"\x03")
    assert bench.finish(process, None).returncode == -signal.SIGINT


def test_sigusr1_prints_what_waits_and_the_program_lives(bench):
    process = bench.start("flotilla", "run", "-n", 1, "--device-type", "cpu", "--", "launcher-workload", "stall")
    bench.read_until(process.stdout, "stalled")
    process.send_signal(signal.SIGUSR1)
    assert "launcher-workload" in bench.read_until(process.stderr, "oldest first")
    process.terminate()
    assert bench.finish(process).returncode == -signal.SIGTERM


def test_a_rank_that_dies_before_it_has_a_guard_is_named(bench):
    if bench.mpi != "ompi4":
        pytest.skip("the fork agent is Open MPI 4's")
    (bench.folder / "agent").write_text('#!/bin/sh\n[ "$PMIX_RANK" = 2 ] && kill -KILL $$\nexec "$@"\n')
    (bench.folder / "agent").chmod(0o755)
    line = bench.refusal("flotilla", "run", "-n", 2, "--mpirun-arg", "--mca orte_fork_agent", "--mpirun-arg",
                         bench.folder / "agent", "--", "true")
    assert f"rank 2 on {os.uname().nodename} was killed by a signal before the job was ready" in line


def keeper_of(bench):
    (keeper,) = (pid for pid, (name, _) in bench.processes().items() if name == "flotilla-keeper")
    return keeper


def test_a_killed_keeper_leaves_nothing(bench):
    process = bench.start("flotilla", "run", "-n", 2, "--", "sh", "-c", "sleep 1000 & launcher-workload hold; true")
    bench.read_until(process.stdout, "holding")
    assert len(bench.ranks()) == 3
    os.kill(keeper_of(bench), signal.SIGKILL)
    assert bench.finish(process).returncode == -signal.SIGKILL


def test_the_next_command_removes_the_folders_of_one_that_was_killed_with_its_keeper(bench):
    living = holding(bench)
    (kept,), its_keeper, its_processes = bench.tmp.iterdir(), keeper_of(bench), bench.processes().keys()
    killed = holding(bench)
    (left,) = set(bench.tmp.iterdir()) - {kept}
    both = [pid for pid, (name, _) in bench.processes().items() if name == "flotilla-keeper" and pid != its_keeper]
    for number in signal.SIGSTOP, signal.SIGKILL:
        for pid in [*both, killed.pid]:
            os.kill(pid, number)
    bench.finish(killed)
    # mpirun outlasts its ranks, and if its folder is removed in that second, it may leave an empty one.
    assert bench.until(lambda: bench.processes().keys() <= its_processes)
    assert bench.until(lambda: sum(name == "flotilla-rank" for name, _ in bench.processes().values()) == 3)
    assert left.exists()
    bench.output("flotilla", "devices", "-n", 1)
    assert list(bench.tmp.iterdir()) == [kept] and not os.path.exists(f"/dev/shm/{left.name}")
    assert bench.finish(living).returncode == 0


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_lost_compute_rank_gets_one_line_and_the_run_ends(bench, number):
    process = holding(bench, "--timeout", 2)
    os.kill(bench.ranks()[2], number)
    done = bench.finish(process)
    lines = [line for line in done.stderr.splitlines() if not line.startswith("launcher-workload")]
    assert done.returncode == 1
    assert len(lines) == 1 and "rank 2" in lines[0], done.stderr


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_no_rank_outlives_the_host_rank(bench, number):
    process = holding(bench, "--timeout", 2)
    os.kill(bench.ranks()[0], number)
    bench.read_until(process.stderr, "host rank")
    assert bench.until(lambda: not bench.ranks())
    assert bench.finish(process).returncode == 1
