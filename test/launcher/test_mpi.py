"""What depends on the MPI and its launcher. These also run on MPICH, where that is installed."""
import mmap
import os
import re
import signal
from pathlib import Path

import pytest

OTHER_LAUNCHER = {"ompi4": "mpirun (Open MPI) 5.0.3", "ompi5": "mpirun (Open MPI) 4.1.6",
                  "mpich": "mpirun (Open MPI) 5.0.3"}


def script(bench, name, body):
    path = bench.folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def test_another_mpirun_first_on_path_does_no_harm_and_is_refused_by_name(bench):
    other = script(bench, "bin/mpirun", f'echo "{OTHER_LAUNCHER[bench.mpi]}"')
    bench.env["PATH"] = f"{other.parent}:{bench.env['PATH']}"
    out = bench.output("flotilla", "doctor", "-n", 1)
    assert "The mpirun on PATH belongs to Open MPI" in out and out.endswith("All is well.\n")

    assert f"{other} belongs to Open MPI" in bench.refusal("flotilla", "run", "--mpirun", other, "true")
    done = bench.run("flotilla", "doctor", "--mpirun", other)
    assert done.returncode == 1 and f"FAIL  MPI: {other} belongs to Open MPI" in done.stdout


def test_a_launcher_of_the_users_choice_starts_the_ranks(bench):
    wrapper = script(bench, "wrapper", f'echo "$*" >>calls; exec {bench.launcher} "$@"')
    assert bench.output("flotilla", "run", "-n", 2, "--mpirun", wrapper, "launcher-workload") == "Flotilla 2\n"
    assert "flotilla-rank" in (bench.folder / "calls").read_text()


@pytest.mark.parametrize("options, way", [([], "vader|sm|posix|sysv"), (["--network-only"], "tcp")])
def test_doctor_names_the_mpi_and_its_transport(bench, options, way):
    done = bench.run("flotilla", "doctor", "-n", 1, *options)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert re.search(rf"MPI: {'MPICH' if bench.mpi == 'mpich' else 'Open MPI'} \d.*, started by /", done.stdout)
    assert re.search(rf"transport: MPI has picked \w+ over ({way})", done.stdout), done.stdout


def test_a_slow_finalize_fails_no_job(bench):
    slow = f"LD_PRELOAD={bench.build}/test/launcher/libslow-finalize.so"
    out = bench.output(*bench.mpirun, "-n", 3, "flotilla", "run", "--timeout", 1, "-x", slow, "launcher-workload")
    assert out == "Flotilla 2\n"


def test_no_rank_is_bound_by_the_launcher(bench):
    process = bench.start("flotilla", "run", "-n", 1, "--device-type", "cpu", "launcher-workload", "hold")
    bench.read_until(process.stdout, "holding")
    assert [os.sched_getaffinity(pid) for pid in bench.ranks().values()] == [os.sched_getaffinity(0)] * 2
    assert bench.finish(process).returncode == 0


def test_under_mpirun_the_program_runs_once_and_is_no_rank(bench):
    script = "launcher-workload; nproc; env | grep -E '^(OMPI_COMM|OMPI_MCA_(ess|orte)|PMIX?_|MPI_LOCAL)'; cat"
    binding = ["-bind-to", "core"] if bench.mpi == "mpich" else ["--bind-to", "core:overload-allowed"]
    out = bench.output(*bench.mpirun, *binding, "-n", 3, "flotilla", "run", "--", "sh", "-c", script, stdin="input\n")
    assert out.splitlines() == ["Flotilla 2", bench.output("nproc").strip(), "input"]


def test_a_lone_rank_under_mpirun_computes_too(bench):
    out = bench.output(*bench.mpirun, "-n", 1, "flotilla", "run", "--device-type", "cpu", "launcher-workload")
    assert out == "Flotilla 1\n"


def test_ranks_of_another_mpis_launcher_are_refused(bench):
    theirs = {"OMPI_COMM_WORLD_SIZE": "2"} if bench.mpi == "mpich" else {"PMI_SIZE": "2"}
    assert "another MPI's launcher" in bench.refusal("flotilla", "run", "true", env=theirs)


@pytest.mark.parametrize("number, how", [(signal.SIGKILL, "ended with signal 9 (Killed)"),
                                         (signal.SIGSTOP, "fell silent")], ids=["killed", "frozen"])
def test_a_rank_that_is_lost_during_start_up_is_named(bench, number, how):
    # The loader waits in this file, and so the job never gets ready by itself.
    (bench.folder / "vendors").mkdir()
    os.mkfifo(bench.folder / "vendors/slow.icd")
    process = bench.start("flotilla", "run", "-n", 2, "--timeout", 2, "true",
                          env={"OCL_ICD_VENDORS": f"{bench.folder}/vendors/"})
    assert bench.until(lambda: 2 in bench.ranks())
    os.kill(bench.ranks()[2], number)
    done = bench.finish(process)
    assert done.returncode == 125
    assert done.stderr.startswith(f"flotilla: rank 2 on {os.uname().nodename} {how} before the job was ready")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP], ids=str)
def test_a_rank_that_is_lost_under_a_flood_of_small_copies_takes_no_other_with_it(bench, number):
    process = bench.start("flotilla", "run", "-n", 3, "--device-type", "cpu", "--timeout", 3, "--", "faults-patient",
                          "lose-device", "flood")
    bench.read_until(process.stdout, "ready")
    os.kill(bench.ranks()[2], number)
    done = bench.finish(process)
    assert done.returncode == 0 and "passed" in done.stdout, done.stdout + done.stderr
    assert done.stderr.count("is lost") == 1 and done.stderr.count("\n") == 1, done.stderr


def test_the_ranks_outlive_a_sigterm_to_every_process(bench):
    process = bench.start("flotilla", "run", "-n", 2, "--", "sh", "-c", "trap '' TERM; exec launcher-workload hold")
    bench.read_until(process.stdout, "holding")
    bench.warn_every_process()
    done = bench.finish(process)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_crash_under_mpirun_is_named(bench):
    done = bench.run(*bench.mpirun, "-n", 3, "flotilla", "run", "--device-type", "cpu", "--", "faults-patient",
                     "lose-device", "crash")
    assert f"rank 2 on {os.uname().nodename} has ended with signal 11" in done.stderr, done.stderr
    assert done.returncode != 0 and "in kernel crash\n" in done.stderr


def test_a_limit_on_the_size_of_files_is_no_obstacle(bench):
    bench.output("bash", "-c", "ulimit -f 65536; exec flotilla run -n 2 launcher-workload bounce 3")


def test_a_failed_start_removes_the_segments_that_mpich_has_left_and_no_others(bench):
    if bench.mpi != "mpich":
        pytest.skip("only MPICH makes these")
    (bench.folder / "vendors").mkdir()
    os.mkfifo(bench.folder / "vendors/slow.icd")
    process = bench.start("flotilla", "run", "-n", 2, "true", env={"OCL_ICD_VENDORS": f"{bench.folder}/vendors/"})
    assert bench.until(lambda: 2 in bench.ranks())
    # A real one has its name for too short a time to aim at.
    left, mapped = (Path(f"/dev/shm/mpich_shar_tmp{bench.mark}{i}") for i in range(2))
    for each in (left, mapped):
        each.write_bytes(bytes(256))
    with mapped.open("r+b") as file, mmap.mmap(file.fileno(), 0):
        os.kill(bench.ranks()[2], signal.SIGKILL)
        assert bench.finish(process).returncode == 125
    found = left.exists(), mapped.exists()
    for each in (left, mapped):
        each.unlink(missing_ok=True)
    assert found == (False, True)
