"""`--forecast`, from a run on one member."""
import re

import pytest
from conftest import Bench

ONE_MEMBER = "flotilla", "run", "-n", 1, "--device-type", "cpu", "--one-device"


def forecast(bench, *command):
    done = bench.run(*ONE_MEMBER, *command, env={"BENCHMARK_SHRINK": "16"})
    assert done.returncode == 0, done.stderr
    return done.stderr.partition("Forecast, by the model and not measured")[2]


def speed_ups(text):
    return {int(members): float(times) for members, times in re.findall(r"(\d+) members?: .*, (\S+) times", text)}


def test_long_kernels_gain_from_members_unless_the_links_are_slow(bench):
    solver = "--", Bench.build / "benchmarks/plain_solver", 8, 100
    fast = forecast(bench, "--forecast", "8, 1,2", *solver)
    assert "12.5 GB/s and 3.0 us" in fast
    gains = speed_ups(fast)
    assert list(gains) == [1, 2, 8]
    assert 1 == gains[1] < gains[2] <= 2 < gains[8] <= 8

    slow = forecast(bench, "--forecast", 8, "--forecast-link", "8Mbit/s,1s", *solver)
    assert "0.001 GB/s and 1.00 s" in slow
    assert speed_ups(slow)[8] < 1.5


def test_it_quotes_the_line_that_keeps_a_kernel_whole(bench):
    text = forecast(bench, "--forecast", 4, "--", Bench.build / "test/loops/looper", "tickets")
    assert speed_ups(text) == {4: 1}
    assert "Limited most by draw: line" in text and "| " in text and "atomic_xchg" in text


def test_a_grid_stride_loop_of_one_work_group_gains_as_it_would_on_members(bench):
    assert speed_ups(forecast(bench, "--forecast", 4, "--", Bench.build / "test/loops/looper", "strides"))[4] > 2


def test_a_program_without_kernels_has_none(bench):
    assert "There is no forecast" in bench.run(*ONE_MEMBER, "--forecast", 4, "--", "true").stderr


@pytest.mark.parametrize("options, cause", [
    (["--forecast", "4"], "requires --one-device"),
    (["--one-device", "--forecast", "4,many"], "'many' is not a number of members"),
    (["--one-device", "--forecast", "2000"], "from 1 to 1024"),
    (["--one-device", "--forecast", ","], "such as 4,16,64"),
    (["--one-device", "--forecast-link", "25G"], "requires --forecast"),
    (["--one-device", "--forecast", "4", "--forecast-link", "100Gb/s"], "bits or bytes"),
    (["--one-device", "--forecast", "4", "--forecast-link", "3us,25G"], "not a speed"),
    (["--one-device", "--forecast", "4", "--forecast-link", "25G,3"], "needs a unit"),
])
def test_a_refusal_names_its_cause(bench, options, cause):
    assert cause in bench.refusal("flotilla", "run", *options, "--", "true", status=2)
