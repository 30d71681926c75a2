"""Clients of a pool that die or misbehave, while a bystander keeps checking its own results on the same devices."""
import contextlib
import json
import os
import resource
import signal
import socket
import sys
import uuid
from pathlib import Path

import pytest


class Pool:
    def __init__(self, bench):
        self.bench = bench
        self.socket = bench.folder / "pool"
        self.log = bench.folder / "log"
        with open(self.log, "w") as log:
            self.server = bench.start("flotilla", "serve", "--socket", self.socket, "-n", 2, "--device-memory", "256M",
                                      stderr=log)
        bench.read_until(self.server.stdout, "ready")

    def command(self, *scenario):
        return "flotilla", "run", "--socket", self.socket, "--", "faults-patient", *scenario

    def start(self, bench, *scenario):
        process = bench.start(*self.command(*scenario))
        bench.read_until(process.stdout, "ready")
        return process

    def status(self):
        return json.loads(self.bench.output("flotilla", "status", "--socket", self.socket, "--json"))

    def is_empty(self):
        status = self.status()
        return not status["clients"] and not any(device["memory_used"] for device in status["devices"])

    def shared_with_clients(self):
        """The ranks' descriptors, and their mappings of shared memory."""
        return [(len(os.listdir(f"/proc/{pid}/fd")), Path(f"/proc/{pid}/maps").read_text().count("memfd:flotilla"))
                for _, pid in sorted(self.bench.ranks().items())]


@pytest.fixture(scope="module")
def standing(module_bench):
    made = Pool(module_bench)
    yield made
    made.server.terminate()
    assert module_bench.finish(made.server).returncode == 0


@pytest.fixture
def pool(standing, bench):
    """Checks afterwards that all is freed and no rank is lost."""
    before = standing.shared_with_clients()
    yield standing
    assert bench.until(standing.is_empty)
    assert all(device["available"] for device in standing.status()["devices"])
    assert bench.until(lambda: all(now[0] <= then[0] and now[1] <= then[1]
                                   for now, then in zip(standing.shared_with_clients(), before)), 10)


@pytest.fixture
def bystander(pool, bench):
    """Its client number."""
    process = pool.start(bench, "work", "migration")
    yield pool.status()["clients"][0]["client"]
    done = bench.finish(process)
    assert (done.returncode, done.stdout, done.stderr) == (0, "passed\n", "")


@pytest.mark.parametrize("activity", ["idle", "upload", "download", "migration", "collective"])
def test_an_application_is_killed(bench, pool, bystander, activity):
    process = pool.start(bench, "work", activity)
    os.kill(pool.status()["clients"][1]["pid"], signal.SIGKILL)
    assert bench.finish(process).returncode == -signal.SIGKILL


@pytest.mark.parametrize("how", ["normally", "abruptly"])
def test_an_application_exits_with_commands_pending(bench, pool, bystander, how):
    assert bench.output(*pool.command("exit", how)) == ""


def test_a_stopped_application_holds_nobody_up(bench, pool):
    process = pool.start(bench, "work", "download")
    pid = pool.status()["clients"][0]["pid"]
    os.kill(pid, signal.SIGSTOP)
    bench.output("flotilla", "run", "--socket", pool.socket, "launcher-workload", "bounce", 20)
    os.kill(pid, signal.SIGCONT)
    assert bench.finish(process).stdout == "passed\n"


def test_a_greedy_client_starves_nobody_and_its_queued_kernels_go_with_it(bench, pool):
    process = pool.start(bench, "hog")
    bench.output("flotilla", "run", "--socket", pool.socket, "launcher-workload", "bounce", 4)
    assert bench.finish(process).stdout == "passed\n"


def test_a_forked_child_neither_disturbs_its_parent_nor_keeps_its_memory(bench, pool):
    script = "faults-patient fork; echo ended $?; cat"
    process = bench.start("flotilla", "run", "--socket", pool.socket, "--", "sh", "-c", script)
    assert bench.read_until(process.stdout, "ended").endswith("passed\nended 0\n")
    assert bench.until(pool.is_empty)
    assert "faults-patient" in [name for name, _ in bench.processes().values()]
    bench.finish(process)


def test_no_client_reads_what_another_left(bench, pool):
    bench.finish(pool.start(bench, "work", "migration"))
    assert bench.output(*pool.command("leftovers")) == "passed\n"


@pytest.mark.parametrize("scenario", ["fail-commands", "limits"])
def test_a_program_goes_on_after_a_refusal(bench, pool, scenario):
    assert bench.output(*pool.command(scenario)).endswith("passed\n")


def test_status_shows_commands_behind_a_user_event(bench, pool):
    process = pool.start(bench, "user-event")
    waiting = pool.status()["clients"][0]["waiting"]
    assert bench.finish(process).stdout == "passed\n"
    assert "add" in waiting[0] and "user event" in waiting[0], waiting


def test_bad_frames_close_their_sender_alone(bench, pool, bystander):
    for mistake, reason in [
            ("other-version", "cannot serve version 0.0.1"),
            ("other-build", "+000000000000: use the same build"),
            ("oversized", "above the limit"), ("garbage-for-host", "no kind"), ("garbage-for-rank", "no kind"),
            ("no-such-rank", "no rank 99"), ("no-such-device", "device"), ("posing-as-host", "out of place"),
            ("out-of-bounds", "outside"), ("writing-anothers", "allocation"), ("reading-anothers", "allocation")]:
        logged = len(pool.log.read_text())
        given = bench.output("faults-rogue", pool.socket, mistake, bystander)
        assert reason in given
        assert bench.until(lambda: reason in pool.log.read_text()[logged:]), mistake
    # Any program that exits with commands on their way may hang up in the middle of a frame.
    logged = pool.log.read_text()
    assert bench.output("faults-rogue", pool.socket, "truncated", bystander) == ""
    assert pool.log.read_text() == logged


def test_one_client_too_many_is_refused(bench, pool):
    most = 1024
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < 2 * most:
        pytest.skip("too few descriptors are allowed")
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 4 * most), hard))
    with contextlib.ExitStack() as connections:
        for _ in range(most):
            connections.enter_context(socket.socket(socket.AF_UNIX)).connect(str(pool.socket))
        assert f"at most {most} clients" in bench.refusal("flotilla", "status", "--socket", pool.socket)


@pytest.mark.skipif(os.geteuid() != 0, reason="becoming another user needs root")
def test_another_user_is_refused(bench, pool):
    assert pool.socket.stat().st_mode & 0o777 == 0o600
    name = f"flotilla-test-{uuid.uuid4().hex}"  # an abstract name has no permissions to rely on
    server = bench.start("flotilla", "serve", "--socket", f"@{name}", "-n", 1)
    bench.read_until(server.stdout, "ready")
    script = f"import socket; s = socket.socket(socket.AF_UNIX); s.connect('\\0{name}'); print(s.recv(999))"
    assert "belongs to another user" in bench.output(sys.executable, "-c", script, user=65534)
    server.terminate()
    bench.finish(server)


def test_thirty_two_clients_at_once_are_all_right(bench, pool):
    command = "flotilla", "run", "--socket", pool.socket, "--", "opencl-tests", "[random]"
    sizes = {"FLOTILLA_TEST_THREADS": "1", "FLOTILLA_TEST_PROGRAMS": "1", "FLOTILLA_TEST_LENGTH": "100"}
    clients = [bench.start(*command, env={**sizes, "FLOTILLA_TEST_SEED": str(seed)}) for seed in range(1, 33)]
    for done in map(bench.finish, clients):
        assert done.returncode == 0 and "ran to the end" in done.stdout, done.stdout + done.stderr


def test_memory_stays_flat_as_clients_come_and_go(bench, pool):
    def resident_after(clients):
        script = f"seq {clients} | xargs -P 2 -I @ flotilla run --socket {pool.socket} launcher-workload hold 1"
        assert bench.output("sh", "-c", script).count("holding") == clients
        assert bench.until(pool.is_empty)
        return [int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * resource.getpagesize()
                for _, pid in sorted(pool.bench.ranks().items())]

    before = resident_after(20)
    after = resident_after(1000)
    print(f"resident bytes by rank: {before}, then {after}; descriptors and mappings: {pool.shared_with_clients()}")
    assert all(now < then + (4 << 20) for now, then in zip(after, before))
