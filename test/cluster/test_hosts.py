"""Four hosts that are namespaces, each with its own name, network, /tmp and /dev/shm, joined by veth."""
import json
import os
import random
import re
import shlex
import shutil
import signal
import time
from pathlib import Path

import pytest
from conftest import Bench, needs_analyser

NAMES = ["alpha", "beta", "gamma", "delta"]
USE_AGENT = {"ompi4": "--mca plm_rsh_agent /mnt/agent --mca plm_rsh_no_tree_spawn 1 --mca if_base_do_not_resolve 1",
             "ompi5": "--prtemca plm_ssh_agent /mnt/agent --prtemca plm_ssh_no_tree_spawn 1",
             "mpich": "-launcher rsh -launcher-exec /mnt/agent"}

# The build tree and the MPI are on every host, at the same path, even where that is under /tmp.
BECOME_HOST = """set -e
hostname "$1"; mount --bind hosts /etc/hosts; ip link set lo up
exec 3<"$2" 4<"$3"; mount -t tmpfs tmpfs /tmp; mount -t tmpfs tmpfs /dev/shm; mount -t tmpfs tmpfs /mnt
[ -d "$3" ] || { mkdir -p "$3"; mount --no-canonicalize --bind /proc/self/fd/4 "$3"; }
mkdir -p "$2"; mount --no-canonicalize --bind /proc/self/fd/3 "$2"
echo up; exec cat"""


class Hosts:
    def __init__(self, bench):
        (bench.folder / "hosts").write_text(
            "127.0.0.1 localhost\n" + "".join(f"10.77.0.{i + 1} {name}\n" for i, name in enumerate(NAMES)))
        self.bench = bench
        self.holders = {}
        for name in NAMES:
            self.holders[name] = bench.start("unshare", "--net", "--uts", "--mount", "sh", "-c", BECOME_HOST, "sh",
                                             name, (bench.build / "test").resolve().parent,
                                             Path(shutil.which(bench.launcher)).parents[1])
            bench.read_until(self.holders[name].stdout, "up")
        self.shell("alpha", "ip link add hub type bridge; ip link set hub up")
        for i, name in enumerate(NAMES, 1):  # alpha too, since UCX does not use a bridge itself
            self.shell("alpha", f"ip link add {name} type veth peer name eth0 netns {self.holders[name].pid}; "
                                f"ip link set {name} master hub up")
            self.shell(name, f"ip address add 10.77.0.{i}/24 dev eth0; ip link set eth0 up")

    def on(self, name):
        return ["nsenter", "--target", str(self.holders[name].pid), "--net", "--uts", "--mount", "env", "-C", "/mnt",
                "TMPDIR=/tmp"]

    def shell(self, name, script):
        return self.bench.output(*self.on(name), "sh", "-ec", script)

    def path(self, name, path):
        return Path(f"/proc/{self.holders[name].pid}/root{path}")

    def has(self, name, pid):
        try:
            return os.readlink(f"/proc/{pid}/ns/net") == os.readlink(f"/proc/{self.holders[name].pid}/ns/net")
        except OSError:  # it has ended
            return False

    def files(self):
        return {name: self.shell(name, "ls -A /tmp /dev/shm") for name in NAMES}

    def flotilla(self, bench, command, hostfile, *arguments):
        """A command line for alpha. Like ssh, its agent passes on few variables and starts a session of its own."""
        kept = shlex.join(f"{name}={value}" for name, value in bench.env.items()
                          if name in ("HOME", "PATH", "LD_LIBRARY_PATH", "TEST_MARK")
                          or name.startswith(("POCL_", "CUDA_", "OCL_")))
        cases = "".join(f"{name}) enter={shlex.quote(shlex.join(self.on(name)))};;\n" for name in NAMES)
        for agent in (self.path(name, "/mnt/agent") for name in NAMES):  # Open MPI's daemons crash without it
            agent.write_text(f'#!/bin/sh\ncase $1 in\n{cases}*) echo "no route to $1" >&2; exit 255;;\nesac\nshift\n'
                             f'exec setsid --fork --wait $enter env -i {kept} sh -c "$*"\n')
            agent.chmod(0o755)
        self.path("alpha", "/mnt/hostfile").write_text(hostfile)
        return (*self.on("alpha"), "flotilla", command, "--hostfile", "hostfile", "--mpirun-arg", USE_AGENT[bench.mpi],
                "-x", "UCX_TLS=self,tcp", *arguments)  # UCX sees through namespaces, and would share memory


@pytest.fixture(scope="module")
def network(module_bench):
    if os.geteuid() != 0 or module_bench.run("unshare", "--net", "--uts", "--mount", "ip", "link").returncode != 0:
        pytest.skip("making hosts out of namespaces needs root, unshare and ip")
    made = Hosts(module_bench)
    yield made
    for holder in made.holders.values():
        module_bench.finish(holder)


@pytest.fixture
def hosts(network, bench):
    before = network.files()
    yield network
    bench.check_clean()  # first, since a daemon that is still starting has yet to make its files
    assert network.files() == before


def patient_on_three_hosts(bench, hosts, activity):
    process = bench.start(*hosts.flotilla(bench, "run", "alpha\nbeta\ngamma\n", "-n", 3, "--timeout", 2, "--",
                                          "faults-patient", "lose-device", activity))
    bench.read_until(process.stdout, "ready")
    return process


def check_survival(done):
    assert done.returncode == 0 and "passed" in done.stdout, done.stdout + done.stderr
    assert done.stderr.count("rank 2 on beta is lost") == 1, done.stderr


def test_heat_across_three_hosts(bench, hosts):
    out = bench.output(*hosts.flotilla(bench, "run", "alpha\nbeta\ngamma\n", "-n", 3, "--stats", "stats", "--",
                                       bench.heat, 128, 100, 60, "none"), env={"OMPI_MCA_plm": "isolated"})
    assert "on 3 devices agree with the host" in out
    assert json.loads(hosts.path("alpha", "/mnt/stats").read_text())["bytes_between_nodes"] > 0


@pytest.mark.parametrize("hostfile, options, machines", [
    ("gamma slots=8\r\nbeta\r\n", ["--device-type", "cpu"], ["gamma", "beta"]),
    ("beta:2\nALPHA:1\n", ["-n", 3], ["alpha", "beta", "beta"]),
])
def test_ranks_go_where_the_hostfile_says(bench, hosts, hostfile, options, machines):
    devices = json.loads(bench.output(*hosts.flotilla(bench, "devices", hostfile, "--json", *options)))["devices"]
    assert [device["machine"] for device in devices] == machines


@pytest.mark.parametrize("options", [["-n", 2], []], ids=["starting", "counting"])
def test_a_host_out_of_reach_is_named(bench, hosts, options):
    assert "no route to omega" in bench.refusal(*hosts.flotilla(bench, "run", "beta\nomega\n", *options, "true"))


def test_another_version_is_refused(bench, hosts):
    rank = shlex.quote(str(bench.build / "lib/flotilla/flotilla-rank"))
    # gamma's rank is told that the job is of another version than its own.
    hosts.path("gamma", "/mnt/other").write_text('#!/bin/sh\nshift\nexec /mnt/real --for-version=0.0.1 "$@"\n')
    hosts.shell("gamma", f"cp {rank} /mnt/real; chmod +x /mnt/other; mount --bind /mnt/other {rank}")
    try:
        line = bench.refusal(*hosts.flotilla(bench, "run", "beta\ngamma\n", "-n", 2, "true"))
    finally:
        hosts.shell("gamma", f"umount {rank}")
    assert "gamma has Flotilla" in line and "started by Flotilla 0.0.1" in line


def test_killing_the_launcher_clears_every_host(bench, hosts):
    process = bench.start(*hosts.flotilla(bench, "run", "beta\ngamma\n", "-n", 4, "launcher-workload", "hold"))
    bench.read_until(process.stdout, "holding")
    os.kill(bench.ranks()[1], signal.SIGSTOP)
    process.kill()
    bench.check_clean()


def test_every_host_outlives_a_sigterm_to_every_process(bench, hosts):
    process = bench.start(*hosts.flotilla(bench, "run", "beta\ngamma\n", "-n", 2, "--", "sh", "-c",
                                          "trap '' TERM; exec launcher-workload hold"))
    bench.read_until(process.stdout, "holding")
    bench.warn_every_process()
    done = bench.finish(process)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_daemon_that_is_killed_leaves_no_folder_and_no_rank(bench, hosts):
    process = bench.start(*hosts.flotilla(bench, "run", "beta\n", "-n", 1, "launcher-workload", "hold"))
    bench.read_until(process.stdout, "holding")
    daemons = [pid for pid, (name, _) in bench.processes().items() if name in ("orted", "prted")]
    for pid in daemons:
        os.kill(pid, signal.SIGKILL)
    assert bench.until(lambda: not daemons or not any(hosts.path("beta", "/tmp").glob("ompi.*")))
    bench.finish(process)
    hosts.shell("beta", "rm -f /dev/shm/*")


@pytest.mark.parametrize("activity", ["idle", "migration"])
def test_the_rest_goes_on_when_a_host_is_cut_off(bench, hosts, activity):
    process = patient_on_three_hosts(bench, hosts, activity)
    hosts.shell("alpha", "ip link set beta down")
    try:
        check_survival(bench.finish(process))
        # Its ranks end by themselves, but Open MPI's daemon learns of the end only when a packet gets through.
        assert bench.until(lambda: not bench.ranks())
    finally:
        hosts.shell("alpha", "ip link set beta up")
    assert bench.until(lambda: not bench.processes())


@needs_analyser
@pytest.mark.parametrize("seed", range(int(os.environ.get("CUT_OFFS", 1))))
def test_a_program_on_the_one_device_survives_a_host_that_is_cut_off(bench, hosts, seed):
    dice = random.Random(seed)
    victim, each, interval = dice.choice(NAMES[1:]), dice.randint(1, 3), dice.choice(["", "=20ms", "=200ms"])
    hostfile = "".join(f"{name}:{each if name == victim else 2}\n" for name in NAMES[1:])
    process = bench.start(*hosts.flotilla(bench, "run", hostfile, "-n", 4 + each, "--timeout", 2, "--one-device",
                                          "--split", "always", f"--survive{interval}", "--", Bench.castaway))
    bench.read_until(process.stdout, "under way")
    time.sleep(dice.uniform(0, 1.5))
    hosts.shell("alpha", f"ip link set {victim} down")
    try:
        done = bench.finish(process)
        assert done.returncode == 0 and "every byte is right" in done.stdout, done.stderr
        assert done.stderr.count(f"on {victim} is lost") == each, done.stderr
        assert bench.until(lambda: not bench.ranks())
    finally:
        hosts.shell("alpha", f"ip link set {victim} up")
    assert bench.until(lambda: not bench.processes())


def test_a_rank_that_is_cut_off_from_its_peers_alone_is_the_one_given_up(bench, hosts):
    process = bench.start(*hosts.flotilla(bench, "run", "gamma\nbeta\ndelta\n", "-n", 3, "--timeout", 2, "--",
                                          "faults-patient", "lose-device", "migration"))
    bench.read_until(process.stdout, "ready")
    peers = "10.77.0.3", "10.77.0.4"
    hosts.shell("beta", "".join(f"ip neighbour replace {peer} lladdr 02:00:00:00:00:99 dev eth0; " for peer in peers))
    try:
        done = bench.finish(process)
    finally:
        hosts.shell("beta", "".join(f"ip neighbour delete {peer} dev eth0; " for peer in peers))
    check_survival(done)
    assert done.stderr.count("is lost") == 1 and "fallen silent" not in done.stderr, done.stderr


WITH_A_CARD = """cp -a /sys/class/net /mnt/net; mount -t tmpfs tmpfs /sys/class; mv /mnt/net /sys/class
mkdir -p /sys/class/infiniband/mlx5_0"""


@pytest.mark.skipif(Bench.mpi != "ompi5", reason="only Open MPI 5 has to choose")
@pytest.mark.parametrize("card, command, options, layer", [
    (True, "run", [], "ucx"), (True, "run", ["--transport", "resilient"], "ob1"), (False, "run", [], "ob1"),
    (True, "map", [], "ob1"), (False, "map", ["--transport", "fast"], "ucx")], ids=str)
def test_a_run_gets_a_fast_network_and_a_batch_outlives_a_rank(bench, hosts, card, command, options, layer):
    hosts.path("alpha", "/mnt/jobs").write_text("launcher-workload bounce 4\n")
    work = ["jobs"] if command == "map" else ["--", "launcher-workload", "bounce", 4]
    # UCX is otherwise picked only for a real card.
    variables = {"OMPI_MCA_pml_ucx_tls": "any", "OMPI_MCA_pml_ucx_devices": "any", "OMPI_MCA_pml_base_verbose": "10",
                 "FLOTILLA_LOG": "debug"}
    hosts.shell("alpha", WITH_A_CARD * card)
    try:
        done = bench.run(*hosts.flotilla(bench, command, "beta\ngamma\n", "-n", 2, *options, *work), env=variables)
    finally:
        hosts.shell("alpha", "umount /sys/class" * card)
    assert done.returncode == 0, done.stderr[-3000:]
    assert re.findall(r"\] selected (\w+) best priority", done.stderr) == [layer] * 3


@pytest.mark.skipif(Bench.mpi != "ompi5", reason="only Open MPI 5 has fault tolerance")
@pytest.mark.parametrize("options, named, layer", [
    ([], "ucx", "ucx"), (["--network-only"], "ucx", "ucx"), (["--transport", "resilient"], "ucx", "ob1"),
    (["--mpirun-arg", "--mca pml ucx"], None, "ucx"), ([], None, "ob1")], ids=str)
def test_fault_tolerance_goes_only_with_the_layer_that_supports_it(bench, options, named, layer):
    variables = {"OMPI_MCA_pml_ucx_tls": "any", "OMPI_MCA_pml_ucx_devices": "any", "OMPI_MCA_pml_base_verbose": "10",
                 "OMPI_MCA_mpi_show_mca_params": "all", "FLOTILLA_LOG": "debug"}
    done = bench.run("flotilla", "run", "-n", 2, *options, "--", "launcher-workload", "bounce", 4,
                     env=variables | ({"OMPI_MCA_pml": named} if named else {}))
    assert done.returncode == 0, done.stderr[-3000:]
    assert re.findall(r"\] selected (\w+) best priority", done.stderr) == [layer] * 3
    assert re.findall(r"\] mpi_ft_enable=(\w+)", done.stderr) == ["true" if layer == "ob1" else "false"]


def test_a_large_source_reaches_the_ranks_of_every_host(bench, hosts):
    out = bench.output(*hosts.flotilla(bench, "run", "beta:2\ngamma:2\n", "-n", 4, "--", "launcher-workload", "large"))
    assert out == "built\n"


def test_doctor_tries_the_drivers_of_every_host(bench, hosts):
    vendors = '"${OCL_ICD_VENDORS:-/etc/OpenCL/vendors}"'
    hosts.shell("gamma", f"cp -r {vendors} /mnt/vendors; echo libgone.so.1 >/mnt/vendors/gone.icd; "
                         f"mount --bind /mnt/vendors {vendors}")
    try:
        out = bench.run(*hosts.flotilla(bench, "doctor", "gamma\nalpha\nbeta\n", "-n", 3)).stdout
    finally:
        hosts.shell("gamma", f"umount {vendors}")
    assert "FAIL  drivers: on gamma, libgone.so.1 does not load" in out and "Found 1 problem" in out, out
    assert re.search("transport: MPI has picked .* over .*tcp", out), out


def test_the_rest_goes_on_or_ends_with_the_reason_when_all_processes_of_a_host_die(bench, hosts):
    process = patient_on_three_hosts(bench, hosts, "idle")
    bench.signal_each([pid for pid in bench.processes() if hosts.has("beta", pid)], signal.SIGKILL)
    done = bench.finish(process)
    hosts.shell("beta", "rm -rf /tmp/ompi.* /tmp/prted.* /dev/shm/*")  # as its reboot would
    if bench.mpi == "ompi4":
        check_survival(done)
    else:
        assert done.returncode == 1 and "as it may when a machine is lost" in done.stderr, done.stderr
