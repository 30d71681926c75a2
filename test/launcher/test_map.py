"""`flotilla map`."""
import json
import os
import signal
from pathlib import Path

import pytest


def command(bench, lines, *options):
    (bench.folder / "jobs").write_text("".join(line + "\n" for line in lines))
    return "flotilla", "map", *options, "jobs"


def journal(bench):
    """{sequence: (device, exit status)}"""
    rows = [line.split("\t") for line in (bench.folder / "jobs.journal").read_text().splitlines()[2:]]
    return {int(row[0]): (int(row[2]), int(row[5])) for row in rows}


def after(*files):
    return "".join(f"until [ -e {file} ]; do sleep 0.02; done; " for file in files)


def test_each_job_sees_one_device_and_its_output_stays_whole(bench, pool):
    jobs = [f"echo a1; touch a; {after('b')} echo a2; launcher-workload", f"{after('a')} echo b1; touch b; echo b2 >&2"]
    done = bench.run(*command(bench, jobs, "--socket", pool, "-k", "--bar"))
    assert (done.returncode, done.stdout) == (0, "a1\na2\nFlotilla 1\nb1\n")
    assert "b2\n" in done.stderr and "] 2/2" in done.stderr and "2 jobs succeeded, 0 failed" in done.stderr
    assert sorted(journal(bench).values()) == [(0, 0), (1, 0)]


def test_per_device_jobs_run_at_once(bench, pool):
    jobs = [f"touch {name}; {after(*'abcd')}" for name in "abcd"]
    bench.output(*command(bench, jobs, "--socket", pool, "--per-device", 2))
    assert sorted(device for device, _ in journal(bench).values()) == [0, 0, 1, 1]


def test_a_free_device_takes_the_next_job_but_round_robin_keeps_turns(bench, pool):
    bench.output(*command(bench, [after("last"), "true", "true", "touch last"], "--socket", pool))
    devices = [device for _, (device, _) in sorted(journal(bench).items())]
    assert devices in ([0, 1, 1, 1], [1, 0, 0, 0])
    bench.output(*command(bench, ["sleep 0.2"] + ["true"] * 4, "--socket", pool, "--round-robin"))
    assert [device for _, (device, _) in sorted(journal(bench).items())] == [0, 1, 0, 1, 0]


def test_retries_and_status_count_as_in_gnu_parallel(bench, pool):
    jobs = ["echo x >> tries; exit 3", "test -e once || { touch once; false; }", "kill -9 $$"]
    done = bench.run(*command(bench, jobs, "--socket", pool, "--retries", 3))
    assert done.returncode == 2
    assert (bench.folder / "tries").read_text() == "x\n" * 3
    assert "job 1 failed with status 3" in done.stderr and "job 3 failed with signal 9" in done.stderr


def test_a_job_gets_several_devices_or_sees_them_as_one(bench, pool):
    jobs, options = ["launcher-workload"] * 2, ["--socket", pool, "--devices", 2]
    assert bench.output(*command(bench, jobs, *options)) == "Flotilla 2\n" * 2
    assert bench.output(*command(bench, jobs, *options, "--one-device")) == "Flotilla 1\n" * 2
    assert "leave out --devices" in bench.refusal(*command(bench, jobs, *options, "--round-robin"), status=2)
    done = bench.run(*command(bench, jobs, "--socket", pool, "--devices", 3))
    assert done.returncode == 125 and "2 working devices, not 3" in done.stderr


@pytest.mark.parametrize("dealing", [[], ["--round-robin"]])
def test_the_statistics_are_the_sum_of_the_jobs(bench, pool, dealing):
    job = "launcher-workload churn 2 10 64"
    bench.output("flotilla", "run", "--socket", pool, "--devices", 1, "--stats", "one.json", "--", *job.split())
    bench.output(*command(bench, [job] * 3, "--socket", pool, "--stats", "all.json", *dealing))
    one, whole = (json.loads((bench.folder / name).read_text()) for name in ("one.json", "all.json"))
    assert whole["bytes_from_nodes"] == 3 * one["bytes_from_nodes"] > 0
    assert [kernel["launches"] for kernel in whole["kernels"]] == [3 * kernel["launches"] for kernel in one["kernels"]]
    assert whole["kernels"]


def test_a_job_that_runs_past_its_limit_fails_however_it_ends(bench, pool):
    jobs = ["trap 'exit 0' TERM; sleep 1000 & wait", "trap '' TERM; sleep 1000", "true"]
    done = bench.run(*command(bench, jobs, "--socket", pool, "--per-device", 2, "--job-timeout", "1s"))
    assert done.returncode == 2 and "job 1 has run past its limit" in done.stderr
    assert "job 1 failed with signal 15" in done.stderr and "job 2 failed with signal 9" in done.stderr


def test_halt_starts_no_more_jobs(bench, pool):
    done = bench.run(*command(bench, ["false", "sleep 1000", "touch late"], "--socket", pool, "--halt", "now,fail=1"))
    assert done.returncode == 1 and "2 did not finish" in done.stderr
    assert not (bench.folder / "late").exists()


def test_results_tags_and_standard_input(bench, pool):
    assert bench.output("flotilla", "map", "--socket", pool, "--tag", "-", stdin="echo 1\r\n") == "echo 1\t1\n"
    assert bench.output(*command(bench, ["echo $PARALLEL_SEQ"] * 2, "--socket", pool, "--results", "out")) == ""
    assert (bench.folder / "out/2/stdout").read_text() == "2\n"


def test_resume_after_a_kill_runs_only_what_has_not_succeeded(bench, pool):
    jobs = ["echo first", "test -e go && echo second", f"touch started; {after('go')} echo third"]
    arguments = command(bench, jobs, "--socket", pool, "--resume", "-k")
    process = bench.start(*arguments)
    assert bench.until(lambda: (bench.folder / "started").exists() and len(journal(bench)) == 2)
    assert "another flotilla map" in bench.refusal(*arguments)
    process.kill()
    assert bench.finish(process).stdout == "first\n"
    (bench.folder / "go").touch()
    assert bench.output(*arguments, "--dry-run").splitlines() == jobs[1:]
    assert bench.output(*arguments) == "second\nthird\n"
    assert bench.output(*arguments) == ""


def test_a_journal_of_version_1_is_resumed(bench, pool):
    (bench.folder / "jobs.journal").write_bytes((Path(__file__).parent / "samples/journal-1").read_bytes())
    assert bench.output(*command(bench, ["echo first", "echo second"], "--socket", pool, "--resume")) == "second\n"


def test_resume_keeps_the_results_of_a_job_whose_line_has_moved(bench, pool):
    jobs, options = ["echo first", "test -e go && echo second"], ["--socket", pool, "--resume", "--results", "out"]
    assert bench.run(*command(bench, jobs, *options)).returncode == 1
    (bench.folder / "go").touch()
    bench.output(*command(bench, reversed(jobs), *options))
    assert [(bench.folder / f"out/{number}/stdout").read_text() for number in (1, 3)] == ["first\n", "second\n"]


def test_a_file_that_is_no_journal_is_not_overwritten(bench, pool):
    assert "not a journal" in bench.refusal(*command(bench, ["true"], "--socket", pool, "--joblog", "jobs"))
    assert (bench.folder / "jobs").read_text() == "true\n"


@pytest.mark.parametrize("dealing", [[], ["--round-robin"]])
def test_the_jobs_of_a_lost_device_run_again_elsewhere(bench, dealing):
    jobs = [f"({after('go')}) | launcher-workload hold > out$PARALLEL_SEQ"] * 4
    process = bench.start(*command(bench, jobs, "-n", 2, "--timeout", 2, *dealing))
    assert bench.until(lambda: sum(bool(path.read_text()) for path in bench.folder.glob("out*")) == 2)
    os.kill(bench.ranks()[2], signal.SIGKILL)
    (bench.folder / "go").touch()
    done = bench.finish(process)
    assert done.returncode == 0 and "runs again elsewhere" in done.stderr, done.stderr
    assert journal(bench) == {sequence: (0, 0) for sequence in range(1, 5)}


def test_jobs_keep_their_devices_after_a_sigterm(bench):
    os.mkfifo(bench.folder / "input")
    (bench.folder / "jobs").write_text("trap '' TERM; launcher-workload hold <input >said && touch saved\n")
    process = bench.start("flotilla", "map", "-n", 1, "jobs")
    with open(bench.folder / "input", "w"):
        assert bench.until(lambda: (bench.folder / "said").exists() and (bench.folder / "said").read_text())
        bench.warn_every_process()
    done = bench.finish(process)
    assert done.returncode == -signal.SIGTERM and "1 did not finish" in done.stderr, done.stderr
    assert (bench.folder / "saved").exists()
