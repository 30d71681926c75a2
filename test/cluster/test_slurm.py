"""A real Slurm with two nodes, on loopback, with a munge of its own."""
import json
import os
import shutil
import socket
import tempfile
import time
from pathlib import Path

import pytest
from conftest import Bench, needs_analyser

EXAMPLES = Path(__file__).parents[2] / "examples/slurm"
HEAT = [128, 100, 60, "none"]

CONFIGURATION = """ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.sock
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
TaskProlog={folder}/prolog
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=1
GresTypes=gpu
SlurmdParameters=config_overrides
ReturnToService=2
MailProg=/bin/true
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/%n
TmpFS={folder}/tmp-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd-%n.log
NodeName=n1 NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[1]} CPUs=4 Gres=gpu:2
NodeName=n2 NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[2]} CPUs=4 Gres=gpu:2
PartitionName=p Nodes=n1,n2 Default=YES State=UP
"""


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


@pytest.fixture(scope="module")
def configuration(module_bench):
    if os.geteuid() != 0 or not all(map(shutil.which, ["munged", "slurmctld", "slurmd"])):
        pytest.skip("a Slurm of our own needs root, and the packages slurm-wlm and munge")
    bench = module_bench
    folder = Path(tempfile.mkdtemp(prefix="slurm-"))
    folder.chmod(0o755)  # munged insists, for every folder above its socket
    for name in "state", "n1", "n2", "tmp-n1", "tmp-n2":
        (folder / name).mkdir()
    (folder / "munge.key").touch(0o600)
    (folder / "munge.key").write_bytes(os.urandom(128))
    for name in "gpu0", "gpu1":  # Slurm hands them out, and no driver uses them
        (folder / name).symlink_to("/dev/null")
    (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-1]\n")
    # As Slurm's plugin for Slingshot does, it gives each step of srun's a network of its own.
    (folder / "prolog").write_text(
        '#!/bin/sh\n[ -z "$SLURM_STEP_ID" ] || echo "export SLINGSHOT_VNIS=$SLURM_STEP_ID"\n')
    (folder / "prolog").chmod(0o755)
    path = folder / "slurm.conf"
    path.write_text(CONFIGURATION.format(host=socket.gethostname().split(".")[0], folder=folder, ports=free_ports(3)))
    bench.env["SLURM_CONF"] = str(path)

    with open(folder / "daemons.log", "w") as log:
        files = [f"--{part}-file={folder}/munge.{part}" for part in ("key", "pid", "seed")]
        daemons = [bench.start("munged", "--foreground", f"--socket={folder}/munge.sock", *files, stderr=log)]
        try:
            assert bench.until((folder / "munge.sock").exists)
            for command in ["slurmctld"], ["slurmd", "-N", "n1"], ["slurmd", "-N", "n2"]:
                daemons.append(bench.start(*command, "-D", "-c", stdout=log, stderr=log))
            assert bench.until(lambda: bench.run("sinfo", "-h", "-o", "%D %t").stdout == "2 idle\n")
            yield path
            bench.output("scancel", "--partition=p")
            bench.until(lambda: bench.output("squeue", "-h") == "")
        finally:
            for daemon in reversed(daemons):
                daemon.terminate()
                bench.finish(daemon)
            shutil.rmtree(folder)


@pytest.fixture
def slurm(bench, configuration):
    bench.env.update(SLURM_CONF=str(configuration), OMPI_MCA_if_base_do_not_resolve="1",
                     PRTE_MCA_prte_do_not_resolve="1",
                     SLURM_MPI_TYPE="pmi2" if bench.mpi == "mpich" else "pmix",
                     OMPI_MCA_btl_tcp_if_include="lo", UCX_NET_DEVICES="lo")
    return bench


def submit(slurm, *arguments):
    return slurm.output("sbatch", "--parsable", "--output=out", *arguments).strip()


def printed(slurm):
    return (slurm.folder / "out").read_text() if (slurm.folder / "out").exists() else ""


def output_of(slurm, job):
    assert slurm.until(lambda: slurm.output("squeue", "-h", "-j", job) == ""), printed(slurm)
    assert "ExitCode=0:0" in slurm.output("scontrol", "show", "job", job), printed(slurm)
    return printed(slurm)


def test_heat_under_srun(slurm):
    out = output_of(slurm, submit(slurm, EXAMPLES / "srun.sbatch", slurm.heat, *HEAT))
    assert out.count("on 3 devices agree with the host") == 1, out


def test_heat_under_sbatch_takes_the_allocation(slurm):
    out = output_of(slurm, submit(slurm, EXAMPLES / "allocation.sbatch", slurm.heat, *HEAT))
    assert "on 2 devices agree with the host" in out, out


def variables_of_ranks(slurm, *resources):
    job = submit(slurm, *resources, "--wrap", "flotilla run -- sh -c 'sleep 1000 | launcher-workload hold'")
    assert slurm.until(lambda: "holding" in printed(slurm)), printed(slurm)
    ranks, processes = slurm.ranks(), slurm.processes()
    seen = [dict(each.partition("=")[::2] for each in processes[ranks[rank]][1]) for rank in sorted(ranks)]
    slurm.output("scancel", job)
    assert slurm.until(lambda: not slurm.leftovers(), 10), slurm.leftovers()
    return seen


def gpus_of_ranks(slurm, *resources):
    seen = variables_of_ranks(slurm, *resources)[1:]
    return [(variables["SLURMD_NODENAME"], variables.get("CUDA_VISIBLE_DEVICES", "")) for variables in seen]


@pytest.mark.parametrize("gpus", ["--gpus-per-node=2", "--gpus=4", "--gres=gpu:2"])
def test_nodes_that_are_alike_share_one_step_and_the_host_rank_gets_its_network(slurm, gpus):
    seen = variables_of_ranks(slurm, "--nodes=2", gpus)
    assert [each["SLURMD_NODENAME"] + ":" + each["CUDA_VISIBLE_DEVICES"] for each in seen[1:]] == ["n1:0,1", "n2:0,1"]
    assert seen[0]["SLINGSHOT_VNIS"] == seen[1]["SLINGSHOT_VNIS"] == seen[2]["SLINGSHOT_VNIS"]


def test_each_node_gets_its_own_part_of_the_jobs_gpus(slurm):
    seen = gpus_of_ranks(slurm, "--nodes=2", "--gpus=3")
    assert [node for node, _ in seen] == ["n1", "n2"] and sorted(len(gpus.split(",")) for _, gpus in seen) == [1, 2]


def test_a_heterogeneous_job_has_the_nodes_of_all_its_components(slurm):
    seen = gpus_of_ranks(slurm, "--nodelist=n1", ":", "--nodelist=n2", "--ntasks=2", "--gpus-per-task=1")
    assert seen == [("n1", ""), ("n2", "0,1")]


def test_a_heterogeneous_step_is_one_job(slurm):
    command = "flotilla", "run", "launcher-workload"
    assert slurm.output("srun", "-n", 1, *command, ":", "-n", 2, *command) == "Flotilla 2\n"


@pytest.mark.parametrize("script, ready, passed", [
    ("flotilla run --hostfile hosts -n 3 --timeout 2 faults-patient lose-device idle", "ready", "passed"),
    pytest.param("until [ -e failed ]; do sleep 0.1; done | flotilla run --hostfile hosts -n 3 --timeout 2 "
                 f"--one-device --split always --survive=100ms {Bench.castaway}", "under way", "every byte is right",
                 marks=needs_analyser)], ids=["devices", "survive"])
def test_the_rest_goes_on_or_ends_with_the_reason_when_a_node_fails(slurm, script, ready, passed):
    (slurm.folder / "hosts").write_text("localhost\nn2\nn1\n")  # the patient expects to lose rank 2
    slurm.env["OMPI_MCA_btl"] = "self,tcp"  # nodes that share a name would mix up their shared memory
    job = submit(slurm, "--nodes=2", "--no-kill", "--wrap", script)
    assert slurm.until(lambda: ready in printed(slurm)), printed(slurm)
    try:
        slurm.output("scontrol", "update", "nodename=n2", "state=down", "reason=test")
        slurm.until(lambda: "is lost" in printed(slurm))
        (slurm.folder / "failed").touch()
        assert slurm.until(lambda: slurm.output("squeue", "-h", "-j", job) == ""), printed(slurm)
        assert (passed if slurm.mpi == "ompi4" else "as it may when a machine is lost") in printed(slurm)
    finally:
        slurm.run("scontrol", "update", "nodename=n2", "state=resume")
    # Slurm has killed every process of the failed node, so none could clear that node's disk.
    assert slurm.until(lambda: not slurm.processes(), 10), slurm.leftovers()
    for folder in slurm.tmp.glob("ompi.n2.*"):
        shutil.rmtree(folder)
    assert slurm.until(lambda: not slurm.leftovers(), 10), slurm.leftovers()


def test_map_under_sbatch(slurm):
    (slurm.folder / "jobs").write_text("launcher-workload\n" * 3)
    assert "3 jobs succeeded" in output_of(slurm, submit(slurm, EXAMPLES / "map.sbatch", "jobs"))
    assert (slurm.folder / "jobs.results/3/stdout").read_text() == "Flotilla 1\n"


def test_ranks_keep_to_the_cores_that_they_were_given(slurm):
    core = max(os.sched_getaffinity(0))
    out = slurm.output("srun", "-n", 2, "taskset", "-c", core, "flotilla", "devices", "--json",
                       "--device-type", "cpu")
    assert [device["cores"] for device in json.loads(out)["devices"]] == [str(core)]


def test_a_single_task_starts_its_own_ranks(slurm):
    assert slurm.output("srun", "-n", 1, "flotilla", "run", "-n", 2, "launcher-workload") == "Flotilla 2\n"


def test_many_worlds_of_one_rank_are_refused(slurm):
    done = slurm.run("srun", "--mpi=none", "-n", 3, "flotilla", "run", "echo", "ran")
    assert (done.returncode, done.stdout, done.stderr.count("use srun --mpi=pmi")) == (125, "", 1)


@pytest.mark.parametrize("script", ["srun.sbatch", "allocation.sbatch"])
def test_after_scancel_the_program_is_warned_once_and_can_read_its_state(slurm, script):
    os.mkfifo(slurm.folder / "input")
    program = ("trap 'echo warned' TERM; (trap '' TERM; launcher-workload hold <input && echo saved) & "
               "while ! wait; do :; done")
    job = submit(slurm, EXAMPLES / script, "sh", "-c", program)
    with open(os.open(slurm.folder / "input", os.O_RDWR)):
        assert slurm.until(lambda: "holding" in printed(slurm)), printed(slurm)
        slurm.output("scancel", job)
        assert slurm.until(lambda: "warned" in printed(slurm)), printed(slurm)
        time.sleep(1)
    assert slurm.until(lambda: not slurm.processes()), printed(slurm)
    assert "saved" in printed(slurm) and printed(slurm).count("warned") == 1, printed(slurm)


@pytest.mark.parametrize("script", ["srun.sbatch", "allocation.sbatch"])
def test_scancel_ends_everything(slurm, script):
    job = submit(slurm, EXAMPLES / script, "sh", "-c", "sleep 1000 | launcher-workload hold")
    assert slurm.until(lambda: "holding" in printed(slurm)), printed(slurm)
    assert len(slurm.ranks()) >= 3
    slurm.output("scancel", job)
    assert slurm.until(lambda: not slurm.leftovers(), 3), slurm.leftovers()
