"""The options of the one device, as a program sees them."""
import re

import pytest
from conftest import needs_clinfo

MEMBER = 64 << 20
NO_ANALYSIS = {"FLOTILLA_ANALYSIS": "0"}  # so that these also run where there is no analyser


def answers(listing):
    names = "MAX_COMPUTE_UNITS", "GLOBAL_MEM_SIZE", "MAX_MEM_ALLOC_SIZE"
    return list(zip(*([int(value) for value in re.findall(rf"CL_DEVICE_{name} +(\d+)", listing)] for name in names)))


def seen(bench, pool, *options, **variables):
    return answers(bench.output("flotilla", "run", "--socket", pool, *options, "--", "clinfo", "--raw",
                                env={**NO_ANALYSIS, **variables}))


@needs_clinfo
def test_it_reports_a_member_or_the_sum(bench, pool):
    units = [device[0] for device in seen(bench, pool)]
    assert len(units) == 2
    assert seen(bench, pool, "--one-device", "--split", "Never") == [(min(units), MEMBER, MEMBER)]
    assert seen(bench, pool, "--report-units", "sum", "--report-memory", "sum", FLOTILLA_ONE_DEVICE="1") == [
        (sum(units), 2 * MEMBER, 2 * MEMBER)]
    assert seen(bench, pool, "--one-device", "--devices", 1, "--report-memory", "sum")[0][1:] == (MEMBER, MEMBER)


@needs_clinfo
def test_a_program_can_ask_for_it_by_itself(bench, pool):
    listing = bench.output("flotilla", "run", "--socket", pool, "--", "env", "FLOTILLA_ONE_DEVICE=1", "clinfo", "--raw",
                           env=NO_ANALYSIS)
    assert len(answers(listing)) == 1


@pytest.mark.parametrize("options, status, cause", [
    (["--split", "always"], 2, "requires --one-device"),
    (["--one-device", "--split", "sometimes"], 2, "none of auto, always, never"),
    (["--one-device", "--report-memory", "all"], 2, "none of member, sum"),
    (["--one-device"], 125, "Clang and LLVM 15 to 22"),
])
def test_a_refusal_names_its_cause(bench, options, status, cause):
    assert cause in bench.refusal("flotilla", "run", *options, "--", "true", status=status,
                                  env={"FLOTILLA_ANALYSER": str(bench.folder / "absent")})
