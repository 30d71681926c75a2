"""What `flotilla explain` says of how arguments are shared out, from a source and from a run."""
import json
import re
from pathlib import Path

import pytest
from harness import ALWAYS, PROGRAMS, needs_pyopencl, run

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def three(module_bench):
    yield from module_bench.serve("-n", 3, "--device-type", "cpu")


def sharing(told):
    """The word for each argument of a source's kernels."""
    return dict(re.findall(r"^  (\w+): .*\n(?:    line .*\n)+    Shared out: (\w+)", told, re.M))


def test_a_source_tells_how_each_argument_is_shared_out(bench):
    (bench.folder / "k.cl").write_text("""
        kernel void product(global const float* a, global const float* b, global float* c, constant float* scale,
                            global int* total, read_only image2d_t table, int n) {
            const int i = get_global_id(1), j = get_global_id(0);
            float sum = 0;
            for (int k = 0; k < n; ++k) sum += a[i * n + k] * b[k * n + j];
            c[i * n + j] = *scale * read_imagef(table, (int2)((int)sum, (int)sum)).x;
            atomic_inc(total);
        }""")
    told = bench.output("flotilla", "explain", "k.cl")
    assert sharing(told) == {"a": "cut", "b": "cut", "c": "cut", "scale": "replicated", "total": "merged",
                             "table": "replicated"}
    assert re.findall(r"A cut along dimension (\d) would leave it replicated", told) == ["0", "1"]
    assert "May run whole, since images are not merged" in bench.output("flotilla", "explain", HERE / "images.cl")


@needs_pyopencl
@pytest.mark.parametrize("policy", ["always", "never"])
def test_a_run_tells_its_real_sizes_and_the_halo_that_moves(bench, three, policy):
    stats = run(bench, three, ["--one-device", "--split", policy], *PROGRAMS, "stencil", 6, 10)
    (plan,) = stats["kernels"]["blur"]["plans"]
    assert (plan["launches"], plan["global"], plan["split"]) == (10, [512, 1536], policy == "always")
    assert [(each["sharing"], each["bytes_moved"]) for each in plan["arguments"]] == [("cut", 4 * 2048), ("cut", 0)]
    assert plan["bytes_between_nodes"] == (10 * 4 * 2048 if policy == "always" else 0)
    told = bench.output("flotilla", "explain", "stats")
    assert "10 launches of 512 x 1536 work-items" in told and "in 3 blocks along dimension 1" in told
    assert re.search(r"3.0 MiB +read +cut +1.0 MiB +8.0 KiB of halos", told), told
    assert ("Why whole: --split never" in told) == (policy == "never")


@needs_pyopencl
def test_a_run_quotes_the_lines_that_replicate_and_merge(bench, three):
    run(bench, three, ALWAYS, *PROGRAMS[:-1], HERE / "images.py", "scatter")
    told = bench.output("flotilla", "explain", "stats")
    assert re.search(r"table +16.0 KiB +read +replicated +16.0 KiB +32.0 KiB of copies.*\n"
                     r" +line 11: each piece may read any part of it\n +\| place\[", told), told
    assert re.search(r"Why whole: line 16: it may write anywhere in to.*\n +\| write_imageui", told), told
    run(bench, three, ALWAYS, *PROGRAMS, "merges")
    assert re.search(r"totals .* merged .* at each launch\n +line \d+: work-groups update the same bytes\n +\| atomic_",
                     bench.output("flotilla", "explain", "stats"))


@needs_pyopencl
def test_lists_are_told_from_their_counters(bench, three):
    kernel = run(bench, three, ALWAYS, *PROGRAMS[:-1], HERE / "merging.py", "appends")["kernels"]["compact"]
    from_run = {each["name"]: each["sharing"] for each in kernel["plans"][0]["arguments"]}
    told = bench.output("flotilla", "explain", HERE / "merging.cl")
    source = told.partition("kernel compact")[2].partition("\n\n")[0]
    assert from_run == sharing(source) == {"values": "cut", "count": "merged", "ids": "appended", "tails": "appended"}


def test_older_statistics_open_and_other_files_are_refused(bench):
    first = HERE.parent / "launcher/samples/stats-1.json"
    assert "--one-device --stats FILE" in bench.output("flotilla", "explain", first)
    stats = json.loads(first.read_text())
    kernel = {"name": "k", "launches": 2, "split_launches": 0, "most_pieces": 1, "reason": "line 3: it calls printf"}
    (bench.folder / "old").write_text(json.dumps({**stats, "kernels": [kernel]}))
    assert "kernel k: 2 launches, 0 split\n  line 3: it calls printf" in bench.output("flotilla", "explain", "old")
    assert "no build options" in bench.refusal("flotilla", "explain", "old", "--", "-DA")
    for content, cause in (({**stats, "version": 2}, "version 2"), ({"traceEvents": []}, "--stats did not write it"),
                           ({**stats, "kernels": [{"name": 1}]}, "not as --stats wrote it")):
        (bench.folder / "bad").write_text(json.dumps(content))
        assert cause in bench.refusal("flotilla", "explain", "bad")
    (bench.folder / "bad").write_text(first.read_text()[:90])
    assert "not as --stats wrote it" in bench.refusal("flotilla", "explain", "bad")
