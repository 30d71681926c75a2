"""`flotilla serve`, `status`, `stop` and `run --socket`."""
import contextlib
import json
import os
import signal
import socket
import threading
import time
from pathlib import Path

import pytest


def status(bench, pool):
    return json.loads(bench.output("flotilla", "status", "--socket", pool, "--json"))


def holder(bench, pool, mebibytes, *options):
    process = bench.start("flotilla", "run", "--socket", pool, *options, "--", "launcher-workload", "hold", mebibytes)
    bench.read_until(process.stdout, "holding")
    return process


def test_status_shows_a_client_and_its_memory_until_it_dies(bench, pool):
    process = holder(bench, pool, 8)
    (client,) = status(bench, pool)["clients"]
    assert "launcher-workload" in client["program"] and client["memory_used"] >= 16 << 20
    assert "launcher-workload" in bench.output("flotilla", "status", "--socket", pool)
    os.kill(client["pid"], signal.SIGKILL)
    assert bench.finish(process).returncode == -signal.SIGKILL
    assert bench.until(lambda: not any(device["memory_used"] for device in status(bench, pool)["devices"]))


def test_programs_that_want_one_device_get_different_ones(bench, pool):
    processes = [holder(bench, pool, 1, "--devices", 1) for _ in range(2)]
    assert [device["jobs"] for device in status(bench, pool)["devices"]] == [1, 1]
    assert [bench.finish(process).returncode for process in processes] == [0, 0]
    assert bench.output("flotilla", "run", "--socket", pool, "--devices", 1, "launcher-workload") == "Flotilla 1\n"


@pytest.mark.parametrize("at_once", [1, 4])
def test_programs_that_each_take_most_of_a_device_never_hold_more_than_it_has(bench, pool, at_once):
    command = "flotilla", "run", "--socket", pool, "--", "launcher-workload", "hold", 56
    processes = []
    while len(processes) < 4:
        processes += [bench.start(*command) for _ in range(at_once)]
        for process in processes[-at_once:]:
            bench.read_until(process.stdout, "holding")
            assert max(device["memory_used"] for device in status(bench, pool)["devices"]) <= 64 << 20
    assert [bench.finish(process).returncode for process in processes] == [0] * 4


def test_a_program_waits_for_its_memory(bench, pool):
    first = holder(bench, pool, 40)
    second = bench.start("flotilla", "run", "--socket", pool, "--memory", "40M", "--", "launcher-workload")
    bench.read_until(second.stderr, "waiting for 40.0 MiB")
    assert bench.finish(first).returncode == 0
    assert bench.finish(second).stdout == "Flotilla 2\n"


@pytest.mark.parametrize("options", [["--devices", 3], ["--memory", "1G"]])
def test_a_request_that_can_never_be_met_is_refused(bench, pool, options):
    assert "device" in bench.refusal("flotilla", "run", "--socket", pool, *options, "true")


def test_each_rank_of_an_mpi_program_can_be_a_client(bench, pool):
    out = bench.output(*bench.mpirun, "-n", 2, "flotilla", "run", "--socket", pool,
                       "--", "sh", "-c", "echo $OMPI_COMM_WORLD_RANK$PMI_RANK $(launcher-workload)")
    assert sorted(out.splitlines()) == ["0 Flotilla 2", "1 Flotilla 2"]


def test_serve_takes_neither_a_live_socket_nor_a_file(bench, pool):
    assert "already listening" in bench.refusal("flotilla", "serve", "--socket", pool)
    (bench.folder / "notes").write_text("kept")
    assert "not a socket" in bench.refusal("flotilla", "serve", "--socket", "notes")
    assert (bench.folder / "notes").read_text() == "kept"
    assert len(status(bench, pool)["devices"]) == 2


@pytest.mark.parametrize("victim, number, status_wanted", [
    ("launcher", signal.SIGTERM, 0), ("launcher", signal.SIGKILL, -signal.SIGKILL), ("host rank", signal.SIGKILL, 125)])
def test_a_pool_leaves_no_socket(bench, victim, number, status_wanted):
    server = bench.start("flotilla", "serve", "--socket", "pool", "-n", 1)
    bench.read_until(server.stdout, "ready")
    os.kill(server.pid if victim == "launcher" else bench.ranks()[0], number)
    assert bench.finish(server).returncode == status_wanted
    assert not (bench.folder / "pool").exists()


@pytest.mark.parametrize("busy", [False, True])
def test_a_pool_outlives_a_sigterm_to_every_process_until_its_clients_end(bench, busy):
    server = bench.start("flotilla", "serve", "--socket", "pool", "-n", 1)
    bench.read_until(server.stdout, "ready")
    client = bench.start("flotilla", "run", "--socket", "pool", "--stats", "stats", "--", "sh", "-c",
                         "trap '' TERM; exec launcher-workload hold")
    bench.read_until(client.stdout, "holding")
    if busy:  # the keeper gets no core until it has both the relayed signal and its own
        keeper = int(Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text())
        os.kill(keeper, signal.SIGSTOP)
        server.send_signal(signal.SIGTERM)
        time.sleep(0.2)
        os.kill(keeper, signal.SIGTERM)
        os.kill(keeper, signal.SIGCONT)
        time.sleep(0.5)
    else:
        bench.warn_every_process()
    done = bench.finish(client)
    assert (done.returncode, done.stderr) == (0, "")
    assert bench.finish(server).returncode == 0


@pytest.mark.parametrize("ending", ["stop", "signal"])
def test_a_pool_reports_on_all_its_clients(bench, ending):
    server = bench.start("flotilla", "serve", "--socket", "pool", "-n", 2, "--stats", "stats", "--trace", "trace")
    bench.read_until(server.stdout, "ready")
    for own_report in [], ["--summary"]:
        bench.output("flotilla", "run", "--socket", "pool", *own_report, "launcher-workload", "bounce", 3)
    if ending == "stop":
        bench.output("flotilla", "stop", "--socket", "pool")
    else:
        server.terminate()
    assert bench.finish(server).returncode == 0
    assert json.loads((bench.folder / "stats").read_text())["bytes_between_nodes"] == 2 * 2 * (256 << 10)
    events = json.loads((bench.folder / "trace").read_text())["traceEvents"]
    kernels = [event["pid"] for event in events if event["name"] == "increment"]
    assert len(kernels) == 6 and len(set(kernels)) == 2


def forward(listener, target):
    """As `ssh -L` does, for one connection."""
    def carry(source, sink):
        with contextlib.suppress(OSError):
            while block := source.recv(1 << 16):
                sink.sendall(block)
            sink.shutdown(socket.SHUT_WR)

    with listener, listener.accept()[0] as near, socket.socket(socket.AF_UNIX) as far:
        far.connect(str(target))
        threading.Thread(target=carry, args=(far, near), daemon=True).start()
        carry(near, far)


@pytest.mark.parametrize("program", [["clinfo", "-l"], ["opencl-tests", "[random]"]], ids=lambda words: words[0])
def test_the_icd_alone_uses_a_forwarded_socket(bench, pool, program):
    # With process numbers of its own, the program can share no memory with the pool.
    elsewhere = ["unshare", "--user", "--map-current-user", "--pid", "--fork", "--mount-proc"]
    if bench.run(*elsewhere, "true").returncode != 0:
        pytest.skip("standing in for another machine needs namespaces")
    vendors = bench.folder / "vendors"
    vendors.mkdir()
    (vendors / "flotilla.icd").write_text(f"{bench.build}/lib/flotilla/libflotilla_icd.so\n")
    if program[0] == "clinfo":
        (vendors / "pocl.icd").write_text("libpocl.so.2\n")
    listener = socket.create_server(str(bench.folder / "near"), family=socket.AF_UNIX)
    threading.Thread(target=forward, args=(listener, pool), daemon=True).start()
    bench.env.pop("OCL_ICD_FILENAMES", None)
    out = bench.output(*elsewhere, *program, env={"FLOTILLA_SOCKET": "near", "OCL_ICD_VENDORS": f"{vendors}/"})
    wanted = ["Flotilla", "Portable Computing Language"] if program[0] == "clinfo" else ["on 2 devices", "to the end"]
    assert all(words in out for words in wanted), out


@pytest.fixture
def two_pinning_devices(bench):
    """On one rank."""
    yield from bench.serve("-n", 1, "--device-type", "cpu", "-x", "FLOTILLA_DIRECT_MEMORY=0", "-x",
                           "POCL_DEVICES=pthread pthread")


def test_a_rank_with_several_devices_frees_the_staging_of_each_client(bench, two_pinning_devices):
    def stagings():
        lines = Path(f"/proc/{bench.ranks()[1]}/maps").read_text().splitlines()
        spans = [[int(end, 16) for end in line.split()[0].split("-")] for line in lines if "memfd:flotilla" in line]
        return sum(end - begin > 100 << 20 for begin, end in spans)

    assert bench.until(lambda: stagings() == 1)
    for _ in range(3):
        bench.output("flotilla", "run", "--socket", two_pinning_devices, "--", "launcher-workload", "bounce", 2)
    assert bench.until(lambda: stagings() == 1)
