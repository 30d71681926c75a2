"""The analyser as ranks run it."""
import shlex


def run(bench, case, script, **variables):
    analyser = bench.folder / "analyser"
    if not analyser.exists():
        analyser.write_text(f"#!/bin/sh\ncd {shlex.quote(str(bench.folder))}\n{script}\n")
        analyser.chmod(0o755)
    env = {"FLOTILLA_ANALYSER": str(analyser), "XDG_CACHE_HOME": str(bench.folder / "cache"), **variables}
    done = bench.run("flotilla", "run", "-n", 1, "--", bench.build / "test/pieces/piece-tests", case, env=env)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout


def test_neither_a_build_nor_the_end_of_a_run_waits_for_the_analyser(bench):
    run(bench, "build", "touch started; exec sleep 1000", FLOTILLA_ANALYSIS_SECONDS="1000")


def test_a_second_run_needs_no_analyser_unless_the_drivers_variables_differ(bench):
    script = f"echo >> runs; exec {shlex.quote(str(bench.analyser))}"
    counts = []
    for flags in "-DOTHER", "-DOTHER", "-DANOTHER":
        assert "reason: ''" in run(bench, "analyse", script, POCL_EXTRA_BUILD_FLAGS=flags)
        counts.append(len((bench.folder / "runs").read_text()))
    assert counts == [2, 2, 4]


def test_it_can_be_turned_off(bench):
    assert "FLOTILLA_ANALYSIS has turned" in run(bench, "analyse", "touch started", FLOTILLA_ANALYSIS="0")
    assert not (bench.folder / "started").exists()
