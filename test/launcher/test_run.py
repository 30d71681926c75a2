"""`flotilla run`, `devices` and `doctor`, each with ranks of its own."""
import json
import re
import shutil
from pathlib import Path

import pytest
from conftest import needs_clinfo

PACKAGING = Path(__file__).parents[2] / "packaging"


def test_arguments_streams_and_status_are_the_programs(bench):
    script = 'printf "[%s]" "$@"; cat; echo oops >&2; echo three >&3; exit 42'
    words = ["", "a b", "--", "-n", "[x,y]", "--help"]
    done = bench.run("sh", "-c", 'exec "$@" 3>three', "sh", "flotilla", "run", "-n", 1, "--", "sh", "-c", script, "sh",
                     *words, stdin="input")
    assert (done.returncode, done.stderr) == (42, "oops\n")
    assert done.stdout == "".join(f"[{word}]" for word in words) + "input"
    assert (bench.folder / "three").read_text() == "three\n"


def test_a_script_runs_several_programs_and_even_flotilla(bench):
    script = "launcher-workload & launcher-workload; wait; flotilla run -n 1 launcher-workload; flotilla status"
    lines = bench.output("flotilla", "run", "-n", 2, "--", "sh", "-c", script).splitlines()
    assert lines[:3] == ["Flotilla 2", "Flotilla 2", "Flotilla 1"]
    assert lines[3].startswith("DEVICE")


def test_the_program_and_the_ranks_get_their_own_variables(bench):
    process = bench.start("flotilla", "run", "-n", 1, "-x", "FOR_RANKS=1", "--", "sh", "-c", "env; echo listed; cat",
                          env={"PYTHONPATH": "/mine", "OCL_ICD_DEFAULT_PLATFORM": "0"})
    program = dict(line.partition("=")[::2] for line in bench.read_until(process.stdout, "listed").splitlines())
    rank = bench.processes()[bench.ranks()[1]][1]
    bench.finish(process)
    assert program["PYTHONPATH"] == f"/mine:{bench.build}/lib/flotilla/python"
    assert not {"FOR_RANKS", "OCL_ICD_FILENAMES", "OCL_ICD_DEFAULT_PLATFORM"} & set(program)
    assert {"FOR_RANKS=1", "OCL_ICD_DEFAULT_PLATFORM=0"} <= set(rank)


def test_devices_has_a_rank_for_each_device_by_default(bench):
    out = bench.output("flotilla", "devices", "--json", "--device-type", "CPU", "--device-memory", "64M")
    devices = json.loads(out)
    assert [(each["rank"], each["type"], each["memory"]) for each in devices["devices"]] == [(1, "cpu", 64 << 20)]


@needs_clinfo
def test_no_limit_of_a_capped_device_is_above_its_memory(bench):
    listing = bench.output("flotilla", "run", "-n", 1, "--device-type", "cpu", "--device-memory", "64K", "--",
                           "clinfo", "--raw")
    for limit in "GLOBAL_MEM_SIZE", "MAX_MEM_ALLOC_SIZE", "MAX_CONSTANT_BUFFER_SIZE", "IMAGE_MAX_BUFFER_SIZE":
        assert re.findall(rf"CL_DEVICE_{limit} +(\d+)", listing) == [str(64 << 10)], limit


@pytest.mark.parametrize("transport", [[], ["--network-only"]])
def test_stats_trace_and_summary_tell_of_a_bouncing_buffer(bench, transport):
    done = bench.run("flotilla", "run", "-n", 2, *transport, "--stats", "stats", "--trace", "trace", "--summary", "--",
                     "launcher-workload", "bounce", 7)
    assert done.returncode == 0, done.stderr
    stats = json.loads((bench.folder / "stats").read_text())
    first_version = json.loads((Path(__file__).parent / "samples/stats-1.json").read_text())
    assert {key: stats[key] for key in first_version} == first_version

    events = json.loads((bench.folder / "trace").read_text())["traceEvents"]
    assert sum(event["name"] == "increment" for event in events) == 7
    assert {"rank 1 -> rank 2", "rank 2 -> rank 1"} <= {event["args"]["name"] for event in events if event["ph"] == "M"}
    starts, ends = ({event["id"]: event["ts"] for event in events if event["ph"] == phase} for phase in "sf")
    assert len(starts) >= 6 and starts.keys() == ends.keys()
    assert re.search(r"buffer 1 +256.0 KiB +6 +1.5 MiB +increment", done.stderr), done.stderr
    assert "clSetKernelArgAccessFLOTILLA" in done.stderr


def test_a_split_launch_shows_on_each_of_its_queues(bench, pool):
    done = bench.run("flotilla", "run", "--socket", pool, "--trace", "trace", "--summary", "--",
                     bench.build / "examples/matrix_product", 64, 1)
    assert done.returncode == 0 and "(device 0)" in done.stderr and "(device 1)" in done.stderr, done.stderr
    events = json.loads((bench.folder / "trace").read_text())["traceEvents"]
    tracks = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    assert {tracks[event["tid"]] for event in events if event["name"] == "multiply"} == {
        "queue 1 (device 0)", "queue 2 (device 1)"}


@pytest.mark.parametrize("option", ["--stats", "--trace"])
def test_a_report_replaces_no_program_and_nothing_before_there_is_one(bench, pool, option):
    run, old = ("flotilla", "run", "--socket", pool, option, "file"), "#!/bin/sh\n" * 1000
    file = bench.folder / "file"
    file.write_text(old)
    assert "nonesuch" in bench.refusal(*run, "nonesuch", status=127)
    file.chmod(0o755)
    assert "would overwrite the program" in bench.refusal(*run, "true")
    assert file.read_text() == old
    file.chmod(0o644)
    bench.output(*run, "true")
    assert json.loads(file.read_text())


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "out"])
def test_a_report_to_standard_output_follows_the_programs_own(bench, pool, name):
    bench.output("sh", "-c", f"flotilla run --socket {pool} --stats {name} echo first >out")
    first, report = (bench.folder / "out").read_text().split("\n", 1)
    assert first == "first" and json.loads(report)["version"] == 1


@pytest.mark.parametrize("option, workload, end, status", [
    ("--check-access", "trespass", 0, 0), ("--check-access=strict", "trespass", 0, 125),
    ("--check-access=STRICT", "trespass", 7, 7), ("--check-access=strict", "bounce 2", 0, 0)])
def test_only_a_strict_check_turns_success_into_failure(bench, pool, option, workload, end, status):
    done = bench.run("flotilla", "run", "--socket", pool, option, "sh", "-c",
                     f"launcher-workload {workload} && exit {end}")
    assert done.returncode == status, done.stderr
    assert ("found 1 violation" in done.stderr and "argument 0" in done.stderr) == (status != 0), done.stderr


def test_the_tree_works_wherever_it_is_moved(bench):
    moved = bench.folder / "a new place"
    for part in "bin/flotilla", "lib/flotilla/flotilla-rank", "lib/flotilla/libflotilla_icd.so":
        (moved / part).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(bench.build / part, moved / part)
    script = 'launcher-workload; cat "$OCL_ICD_VENDORS"/*'
    out = bench.output(moved / "bin/flotilla", "run", "-n", 1, "--", "sh", "-c", script)
    assert out == f"Flotilla 1\n{moved}/lib/flotilla/libflotilla_icd.so\n"
    shutil.rmtree(moved)


@pytest.mark.parametrize("arguments, status, cause", [
    (["run"], 2, "program"),
    (["rnu"], 2, "rnu"),
    (["run", "--bogus", "--", "true"], 2, "--bogus"),
    (["run", "-n", "0", "true"], 2, "'0' is not a number"),
    (["run", "-np", "2", "true"], 2, "write -n N"),
    (["map", "-j", "2", "jobs"], 2, "--per-device"),
    (["run", "-n", "1", "--device-memory", "1M", "--memory", "2M", "true"], 125, "the largest device holds 1048576"),
    (["run", "--check-access=harsh", "true"], 2, "--check-access"),
    (["run", "--device-memory", "lots", "true"], 2, "--device-memory: 'lots'"),
    (["run", "--socket", "s", "-n", "2", "true"], 2, "flotilla serve"),
    (["run", "--socket", "s", "true"], 125, "no pool listens at s"),
    (["run", "--hostfile", "none", "true"], 125, "cannot read none"),
    (["run", "-n", "1", "-x", "UNSET_NAME", "true"], 125, "UNSET_NAME"),
    (["run", "-n", "1", "--mpirun-arg", "--bogus", "true"], 125, "bogus"),
    (["run", "-n", "1", "--stats", "none/stats", "echo", "ran"], 125, "cannot write none/stats"),
    (["run", "-n", "2", "--platform", "nonesuch", "true"], 125, "nonesuch"),
    (["run", "--platform", "nonesuch", "true"], 125, "nonesuch"),
    (["run", "-n", "1", "nonesuch"], 127, "nonesuch: command not found"),
    (["run", "-n", "1", "./tmp"], 126, "Permission denied"),
])
def test_what_cannot_work_gets_one_line(bench, arguments, status, cause):
    assert cause in bench.refusal("flotilla", *arguments, status=status)


@pytest.mark.parametrize("name, status", [
    ("FLOTILLA_LOG", 0), ("FLOTILLA_TRUST_CONST", 125), ("FLOTILLA_DIRECT_MEMORY", 125)])
def test_a_variable_with_an_unknown_value_gets_one_line(bench, pool, name, status):
    line = bench.refusal("flotilla", "run", "--socket", pool, "true", env={name: "maybe"}, status=status)
    assert f"{name} is 'maybe'" in line


def test_no_driver_or_no_mpirun_gets_one_line_and_doctor_says_how_to_mend_it(bench):
    bench.env.pop("OCL_ICD_FILENAMES", None)
    (bench.folder / "empty").mkdir()
    for lack, options, cause, remedy in [
            ({"OCL_ICD_VENDORS": f"{bench.folder}/empty"}, [], "driver", "pocl-opencl-icd"),
            ({}, ["--mpirun", "/nonesuch/mpirun"], "/nonesuch/mpirun", "load its module")]:
        assert cause in bench.refusal(bench.flotilla, "run", "-n", 1, *options, "/bin/true", env=lack)
        done = bench.run(bench.flotilla, "doctor", *options, env=lack)
        assert done.returncode == 1 and remedy in done.stdout


def test_doctor_says_why_a_registered_driver_does_not_load(bench):
    bench.env.pop("OCL_ICD_FILENAMES", None)
    (bench.folder / "vendors").mkdir()
    for name, library in ("pocl", "libpocl.so.2"), ("gone", "libgone.so.1"), ("wrong", "libm.so.6"):
        (bench.folder / f"vendors/{name}.icd").write_text(f"{library}\n")
    done = bench.run("flotilla", "doctor", "-n", 1, env={"OCL_ICD_VENDORS": f"{bench.folder}/vendors/"})
    assert done.returncode == 1 and "ok    ranks" in done.stdout, done.stdout
    assert re.search(r"FAIL  drivers: libgone.so.1 does not load: .*cannot open shared object.*gone.icd", done.stdout)
    assert "libm.so.6 is no OpenCL driver" in done.stdout


def test_doctor_tries_a_link_for_each_rank(bench):
    out = bench.output("flotilla", "doctor", "-n", 3)
    assert re.findall(r"(\d and \d) .* GB/s .* GB/s", out) == ["0 and 1", "1 and 2", "2 and 3"], out
    assert "3 pairs gave the right bytes" in out
    assert out.endswith("All is well.\n")


def test_the_man_page_and_completion_know_every_option(bench):
    manual = (PACKAGING / "flotilla.1.in").read_text().replace("\\-", "-")
    for command in re.findall(r"^  ([a-z]+)  ", bench.output("flotilla", "--help"), re.M):
        script = f'. "$0"; COMP_WORDS=(flotilla {command} -) COMP_CWORD=2; _flotilla flotilla; echo "${{COMPREPLY[@]}}"'
        options = set(bench.output("bash", "-c", script, PACKAGING / "flotilla.bash").split())
        assert ("--socket" in options) == (command != "explain") and f"flotilla {command}" in manual
        assert [option for option in options - {"-h", "--help"} if option not in manual] == []


def test_the_platform_has_its_own_name_and_the_vendor_of_its_devices(bench):
    out = bench.output("flotilla", "run", "-n", 2, "--platform", "portable", "--", "sh", "-c",
                       "launcher-workload; launcher-workload vendor")
    assert out == "Flotilla 2\nThe pocl project (Flotilla)"
