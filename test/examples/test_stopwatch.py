"""How `scripts/benchmark` times a program that is not its own."""
import json
from pathlib import Path

from conftest import Bench


def timed(bench, command):
    done = bench.run(Path(__file__).parents[2] / "scripts/benchmark", "--build", Bench.build, "--out", bench.folder,
                     "--application", f"own={Bench.build}/benchmarks/{command}", "applications_core")
    return done, json.loads((bench.folder / "results.json").read_text())["values"].get("cpu native", {})


def test_a_result_that_is_mapped_is_timed_and_summed(bench):
    (first, small), (second, large) = (timed(bench, f"host_pointers stream {kib} 2") for kib in (4, 8))
    assert first.returncode == second.returncode == 0, first.stderr + second.stderr
    assert small["own"][0] > 0 and small["own_checksum"] != large["own_checksum"]


def test_a_program_that_reads_nothing_is_a_failure(bench):
    done, figures = timed(bench, "list_devices")
    assert done.returncode == 1 and "cannot be timed" in done.stderr and not figures
