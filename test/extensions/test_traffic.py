"""The extensions move the fewest bytes, as --stats counts them. The programs are the cases of traffic.cpp."""
import contextlib
import json
from pathlib import Path

import pytest

BLOCK = 4 << 20
WORD = 4
RANKS = 5


def traffic_of(bench, case, ranks, *options):
    program = bench.build / "test/extensions/extension-tests"
    bench.output("flotilla", "run", "-n", ranks, *options, "--stats", "stats.json", "--", program, case)
    return json.loads((bench.folder / "stats.json").read_text())


def most_sent(stats):
    return max(rank["bytes_sent"] for rank in stats["ranks"])


@pytest.mark.parametrize("case", ["place twice", "broadcast", "broadcast in small parts"])
def test_a_block_reaches_each_other_device_once(bench, case):
    stats = traffic_of(bench, case, RANKS)
    assert (stats["bytes_to_nodes"], stats["bytes_from_nodes"]) == (0, WORD)
    assert stats["bytes_between_nodes"] == (RANKS - 1) * BLOCK
    assert most_sent(stats) <= 2 * BLOCK


@pytest.mark.parametrize("case", ["all-reduce in place", "all-reduce into one buffer"])
def test_a_large_all_reduce_sends_at_most_twice_its_size_from_a_rank(bench, case):
    stats = traffic_of(bench, case, RANKS)
    assert (stats["bytes_to_nodes"], stats["bytes_from_nodes"]) == (0, WORD)
    assert stats["bytes_between_nodes"] == 2 * (RANKS - 1) * BLOCK
    assert most_sent(stats) <= 2 * BLOCK


def test_touching_a_page_of_a_shared_allocation_moves_little(bench):
    stats = traffic_of(bench, "touch 4 KiB of 1 GiB", 2)
    assert 0 < stats["bytes_to_nodes"] + stats["bytes_from_nodes"] <= 256 << 10


def test_a_scan_brings_each_byte_once_and_sends_none_back(bench):
    stats = traffic_of(bench, "scan between kernels", 2)
    assert (stats["bytes_to_nodes"], stats["bytes_from_nodes"]) == (0, BLOCK)


def test_a_copy_between_device_allocations_goes_from_node_to_node(bench):
    stats = traffic_of(bench, "copy between device allocations", 2)
    assert (stats["bytes_to_nodes"], stats["bytes_from_nodes"], stats["bytes_between_nodes"]) == (0, WORD, BLOCK)


def test_a_launch_with_indirect_access_sends_only_what_the_host_changed(bench):
    stats = traffic_of(bench, "indirect launches between touches", 2)
    assert (stats["bytes_to_nodes"], stats["bytes_from_nodes"]) == (BLOCK + 10 * WORD, 10 * (BLOCK + WORD))


@pytest.mark.parametrize("options", [[], ["--one-device", "--split", "always"]])
def test_launches_with_no_wait_move_host_memory_once(bench, options):
    stats = traffic_of(bench, "launches with no wait", 2, *options)
    assert (stats["bytes_to_nodes"], stats["bytes_from_nodes"]) == (BLOCK, BLOCK)


def test_a_program_that_maps_moves_no_more_than_it_asks_for(bench):
    stats = traffic_of(bench, "a mapped result of a table", 2, "--network-only")
    assert stats["bytes_to_nodes"] <= 2 * BLOCK
    assert stats["bytes_from_nodes"] == 3 * BLOCK


def test_no_process_has_a_writable_gigabyte(bench):
    """Strict overcommit counts every private mapping that is writable, touched or not."""
    program = bench.build / "test/extensions/extension-tests"
    run = bench.start("flotilla", "run", "-n", 2, "--", program, "a little SVM until the input ends")
    bench.read_until(run.stdout, "allocated")
    for pid in bench.processes():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
                addresses, rights = line.split()[:2]
                begin, end = (int(address, 16) for address in addresses.split("-"))
                assert "w" not in rights or end - begin < 512 << 20, line
    assert bench.finish(run).returncode == 0
