"""Bytes that go from GPU to GPU, with fake_cuda.cpp for the vendor and PoCL for the GPUs."""
import contextlib
import json
import os
import re
import signal
from pathlib import Path

import pytest
from conftest import Bench

FOLDER = Bench.build / "test/gpu_direct"
SHUTTLE = FOLDER / "shuttle"
NO_VENDOR = "--device-type", "cpu", "-x", "FLOTILLA_DIRECT_MEMORY=0"
FAKE = *NO_VENDOR, "-x", f"LD_PRELOAD={FOLDER}/libcuda.so.1"
NEAR, FAR = [], ["--network-only"]
links = pytest.mark.parametrize("link", [NEAR, FAR], ids=["near", "far"])


def shuttle(bench, *options, arguments=()):
    """The share of the bytes between ranks that went directly, and what the summary says of the link to rank 2."""
    done = bench.run("flotilla", "run", "-n", 2, *options, "--stats", "stats", "--summary", "--", SHUTTLE, *arguments)
    assert (done.returncode, done.stdout) == (0, "passed\n"), done.stderr
    stats = json.loads((bench.folder / "stats").read_text())
    (row,) = re.findall("rank 1 -> rank 2 .*", done.stderr.partition("GPU TO GPU")[2])
    return stats["bytes_gpu_direct"] / stats["bytes_between_nodes"], row


def gpu_memory_of(pid):
    """The files that stand for it, which that process has open or mapped."""
    found = {line.split()[4] for line in Path(f"/proc/{pid}/maps").read_text().splitlines() if "fake-gpu" in line}
    for entry in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(OSError):
            if "fake-gpu" in os.readlink(entry):
                found.add(str(entry.stat().st_ino))
    return found


@links
def test_whole_strided_and_scattered_bytes_go_directly(bench, link):
    share, row = shuttle(bench, *FAKE, *link, "--gpu-direct", "on")
    assert share == 1 and row.endswith("--gpu-direct is on")


@links
def test_auto_tries_both_ways_within_one_large_transfer_and_then_keeps_to_one(bench, link):
    share, row = shuttle(bench, *FAKE, *link, arguments=(2, 80 * 1024))
    assert 0 < share < 1
    share, row = shuttle(bench, *FAKE, *link, arguments=(12, 1024))
    assert 0 < share < 1 and row.endswith("measured to be faster")


@pytest.mark.parametrize("options, why", [([*FAKE, "--gpu-direct", "OFF"], "--gpu-direct is off"),
                                          ([*NO_VENDOR, "--gpu-direct", "on"], "lacks cl_khr_external_memory")])
def test_the_summary_says_why_none_does(bench, options, why):
    share, row = shuttle(bench, *options)
    assert share == 0 and why in row


@pytest.mark.parametrize("link, fault, why", [
    *((NEAR, call, call) for call in ("cuInit", "cuDeviceGetCount", "cuDeviceGet", "cuDeviceGetUuid_v2",
                                      "cuMemGetAllocationGranularity", "cuMemCreate", "cuMemExportToShareableHandle")),
    *((FAR, call, call) for call in ("cuInit", "cuDevicePrimaryCtxRetain", "cuCtxSetCurrent", "cuMemCreate",
                                     "cuMemAddressReserve", "cuMemMap", "cuMemSetAccess")),
    (NEAR, "import", "cannot import"), (NEAR, "import_foreign", "cannot import"), (NEAR, "garble", "wrong bytes"),
    (FAR, "import", "cannot import"), (FAR, "MPIX_Query_cuda_support", "not CUDA-aware")], ids=str)
def test_any_call_may_fail_and_the_bytes_go_through_the_host(bench, link, fault, why):
    share, row = shuttle(bench, *FAKE, *link, "--gpu-direct", "on", "-x", f"FAKE_CUDA_FAULT={fault}")
    assert share == 0 and why in row


@pytest.mark.parametrize("link, fault", [(NEAR, "cuMemCreate:4"), (NEAR, "cuMemExportToShareableHandle:6"),
                                         (NEAR, "import_foreign:3"), (FAR, "cuMemCreate:6"), (FAR, "cuMemMap:5")],
                         ids=str)
def test_a_call_may_fail_in_the_middle_of_a_run(bench, link, fault):
    share, _ = shuttle(bench, *FAKE, *link, "--gpu-direct", "on", "-x", f"FAKE_CUDA_FAULT={fault}")
    assert 0 < share < 1


def test_a_gpu_that_cannot_say_whether_it_has_rdma_takes_part(bench):
    assert shuttle(bench, *FAKE, "--gpu-direct", "on", "-x", "FAKE_CUDA_FAULT=cuDeviceGetAttribute")[0] == 1


def test_small_buffers_take_no_granule_and_a_client_leaves_only_the_samples(bench):
    for socket in bench.serve("-n", 2, *FAKE, "--gpu-direct", "on"):
        ranks = [bench.ranks()[rank] for rank in (1, 2)]
        for _ in range(2):  # the second finds no bytes of the first in its new storage
            client = bench.start("flotilla", "run", "--socket", socket, "--", SHUTTLE)
            bench.read_until(client.stdout, "passed")
            assert 2 < len(gpu_memory_of(ranks[0])) < 20
            assert bench.finish(client).returncode == 0
            assert bench.until(lambda: [len(gpu_memory_of(pid)) for pid in ranks] == [2, 2])


@pytest.mark.parametrize("link, number", [(NEAR, signal.SIGKILL), (NEAR, signal.SIGSTOP), (FAR, signal.SIGSTOP)],
                         ids=str)
def test_the_rest_goes_on_when_a_rank_is_lost_in_a_transfer(bench, link, number):
    process = bench.start("flotilla", "run", "-n", 3, *FAKE, *link, "--gpu-direct", "on", "--timeout", 2, "--",
                          "faults-patient", "lose-device", "migration")
    bench.read_until(process.stdout, "ready")
    victim = bench.ranks()[2]
    assert gpu_memory_of(victim)
    os.kill(victim, number)
    done = bench.finish(process)
    assert done.returncode == 0 and "passed" in done.stdout, done.stdout + done.stderr


@pytest.mark.parametrize("options, verdict", [([], "GB/s, the (faster|slower)"), (FAR, "GB/s, the (faster|slower)"),
                                              (["-x", "FAKE_CUDA_FAULT=garble"], "no: a trial copy")], ids=str)
def test_doctor_tries_each_way_beside_mpi(bench, options, verdict):
    out = bench.output("flotilla", "doctor", "-n", 2, *FAKE, *options)
    assert re.search(rf"1 and 2 .* GB/s .* GB/s .*{verdict}", out) and "gave the right bytes" in out, out
