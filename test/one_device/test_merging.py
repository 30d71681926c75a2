"""Launches whose pieces write the same bytes: what is split, and what that moves."""
import json
from collections.abc import Iterator
from typing import Any

import pytest
from harness import ALWAYS, PROGRAMS, needs_pyopencl, run, ways

pytestmark = needs_pyopencl
MERGING = *PROGRAMS[:-1], PROGRAMS[-1].with_name("merging.py")
CHECKED = *ALWAYS, "--check-split"


@pytest.fixture(scope="module")
def three(module_bench: Any) -> Iterator[Any]:
    yield from module_bench.serve("-n", 3, "--device-type", "cpu")


# The buffers have 3 MiB. `seldom` makes about 200 writes in a step, and `book` has a new table of 256 bytes.
# The first launch of each kernel is inspected.
@pytest.mark.parametrize("program, most", [("small_overlap", 0), ("seldom", 200 * 40), ("book", 1024)])
def test_a_merge_moves_what_was_written_where_pieces_meet(bench: Any, three: Any, program: str, most: int) -> None:
    short, long = (run(bench, three, ALWAYS, *MERGING, program, steps) for steps in (6, 9))
    assert set(ways(long).values()) == {3}
    assert long["bytes_between_nodes"] - short["bytes_between_nodes"] <= 3 * most
    assert sum(kernel["bytes_between_nodes"] for kernel in long["kernels"].values()) == long["bytes_between_nodes"]


def test_the_last_work_groups_store_stays_even_if_it_changes_nothing(bench: Any, three: Any) -> None:
    assert ways(run(bench, three, ALWAYS, *MERGING, "last_wins")) == {"last_wins": 3}


def test_each_way_of_writing_is_recorded_or_else_runs_whole(bench: Any, three: Any) -> None:
    stats = run(bench, three, ALWAYS, *MERGING, "all_writes")
    assert ways(stats) == {"all_writes": 3, "by_copy": 1}
    assert "async_work_group_copy" in stats["kernels"]["by_copy"]["reason"]


def test_writes_are_recorded_in_svm_and_in_sub_buffers(bench: Any, three: Any) -> None:
    assert ways(run(bench, three, ALWAYS, *MERGING, "other_pointers")) == {"raise_words": 3}


def test_an_explicit_split_is_recorded_too_or_else_runs_whole(bench: Any, three: Any) -> None:
    assert ways(run(bench, three, [], *MERGING, "explicit")) == {"last_wins": 3, "by_copy": 1}


@pytest.mark.parametrize("direct, mib", [(1, 3), (0, 3), (1, 2)], ids=["paged", "looked_up", "streamed"])
def test_pieces_that_hold_only_their_stretches_are_recorded(bench: Any, direct: int, mib: int) -> None:
    bench.output("flotilla", "run", "-n", 3, "--device-type", "cpu", "--device-memory", f"{mib}M", "--one-device",
                 "--stats", "stats", "--", *MERGING, "beside_planes", env={"FLOTILLA_DIRECT_MEMORY": str(direct)})
    kernel, = json.loads((bench.folder / "stats").read_text())["kernels"]
    assert kernel["merged_launches"] == 1 and (kernel["most_pieces"] > 3) == (mib == 2)


def test_each_line_is_printed_once(bench: Any, three: Any) -> None:
    stats = run(bench, three, CHECKED, *MERGING, "complain")
    assert ways(stats) == {"complain": 3}
    assert sorted(stats["out"].splitlines()) == [f"word {word} is bad" for word in range(0, 6144, 1000)]


def test_appends_are_joined_if_a_list_has_one_counter_that_nothing_reads(bench: Any, three: Any) -> None:
    stats = run(bench, three, CHECKED, *MERGING, "appends")
    assert ways(stats) == {"compact": 3, "sort_out": 3, "into_buckets": 1, "count_and_look": 1}


def test_float_sums_are_merged_only_when_asked(bench: Any, three: Any) -> None:
    whole = run(bench, three, ALWAYS, *MERGING, "float_sums")
    assert ways(whole) == {"sum_floats": 1} and "--merge-float-atomics" in whole["kernels"]["sum_floats"]["reason"]
    assert ways(run(bench, three, [*CHECKED, "--merge-float-atomics"], *MERGING, "float_sums")) == {"sum_floats": 3}
