"""What the benchmarks' report makes of runs that have failed."""
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[2] / "benchmarks"))
from driver import targets  # noqa: E402
from driver.results import Results  # noqa: E402


def timed(native, flotilla):
    results = Results()
    for setup, times in (targets.CORES, native), (targets.AUTO, flotilla):
        for name, time in times.items():
            results.add(setup, name, time, "ms")
            results.add(setup, f"{name}_blocking_calls", 1, "")
    targets.add_means(results)
    return results


def test_a_program_that_fails_on_flotilla_keeps_its_target_and_leaves_no_mean():
    results = timed({"atax": 1, "bicg": 1}, {"atax": 2})
    assert targets.polybench_names(results) == ["atax", "bicg"]
    assert "share_of_native" not in results.values[targets.AUTO]


def test_a_program_that_fails_natively_is_left_out_of_the_mean():
    results = timed({"atax": 1, "mvt": 1}, {"atax": 2, "mvt": 8, "bicg": 100})
    assert results(targets.AUTO, "share_of_native") == pytest.approx(0.25)
