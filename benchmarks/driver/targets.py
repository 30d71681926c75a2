"""Flotilla's speed targets, each a bound on one figure that follows from others of the same session."""
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product

from .results import Results

Term = Callable[[Results], float]
NATIVE, CORE, PEER = "main native", "cpu native", "compared peer"
CORES, AUTO, APPLICATIONS = "cpu native 12", "one device auto", "one device applications"
SOLVER_WORK = (4, 16, 48)
FORECAST_RANKS = (4, 12)


@dataclass(frozen=True)
class Target:
    """It holds if `figure` is at most, or at least, `factor` times the reference plus `margin`."""
    group: str
    setup: str
    figure: str
    at_most: bool
    reference: Term
    reference_name: str
    factor: float = 1
    margin: float = 0
    exact: bool = False  # in every round

    def limit(self, results: Results) -> float:
        return self.factor * self.reference(results) + self.margin

    def wording(self) -> str:
        terms = [f"{self.factor:g} × " * (self.factor != 1) + self.reference_name] if self.reference_name else []
        terms += [f"{self.margin:g}"] if self.margin or not terms else []
        return ("= " if self.exact else "≤ " if self.at_most else "≥ ") + " + ".join(terms)


def of(setup: str, figure: str, times: float = 1) -> Term:
    return lambda results: times * results(setup, figure)


def total(first: Term, second: Term) -> Term:
    return lambda results: first(results) + second(results)


def bound(group: str, setup: str, figure: str, limit: float, at_most: bool = True) -> Target:
    return Target(group, setup, figure, at_most, lambda _: 0, "", margin=limit)


def path_targets() -> Iterator[Target]:
    near, far, beside = "main flotilla 1", "main network 1", "round_trip_beside_transfer"
    trip_floor, bandwidth_floor = of("mpi network", "mpi_round_trip"), of("mpi network", "mpi_bandwidth")
    for name, margin in ("round_trip", 2), ("kernel_then_read", 7):
        yield Target("latency", near, name, True, of(NATIVE, name), "native", margin=margin)
        yield Target("latency", far, name, True, total(of(NATIVE, name), trip_floor), "native + floor", margin=10)
    for setup, name, factor in ((near, "stream", 1.03), (far, "stream", 1.15), (near, "many_queues", 1.1),
                                (far, "many_queues", 1.1)):
        yield Target("latency", setup, name, True, of(NATIVE, name), "native", factor)
    yield Target("latency", near, beside, True, of(near, "round_trip"), "alone", 3)
    yield bound("latency", far, beside, 1000)
    for name, factor in ("upload", 3), ("download", 1.5):
        yield Target("transfers", near, name, False, of(NATIVE, name), "native", factor)
        yield Target("transfers", far, name, False, bandwidth_floor, "floor", 0.85)
    yield Target("transfers", "main flotilla 2", "migrate", False, of("mpi flotilla", "mpi_bandwidth"), "floor", 2)
    yield Target("transfers", "main network 2", "migrate", False, bandwidth_floor, "floor", 0.85)
    yield Target("exchange", "cpu flotilla 2", "hop", True, of(CORE, "round_trip"), "native round_trip", 2)
    yield Target("exchange", "cpu network 2", "hop", True, total(of(CORE, "round_trip", 2), trip_floor),
                 "2 × native round_trip + floor")
    yield bound("exchange", "cpu flotilla 2", "small_update", 100)
    yield bound("exchange", "cpu network 2", "small_update", 200)


def direct_targets(results: Results) -> Iterator[Target]:
    if "direct auto" not in results.values:
        return
    yield Target("gpu_direct", "direct auto", "migrate", False, of("mpi flotilla", "plain_migrate"), "plain", 0.8)
    for name in "start", "round_trip", "small_buffers":
        yield Target("gpu_direct", "direct auto", name, True, of("direct off", name), "off", 1.05)
    for name in results.values["direct auto"]:
        if name.startswith("migrate_"):
            yield Target("gpu_direct", "direct auto", name, True, quicker_way(name), "the quicker way", 1 / 0.9)


def quicker_way(name: str) -> Term:
    return lambda results: min(results("direct on", name), results("direct off", name))


def cluster_targets() -> Iterator[Target]:
    for transport, slowdown, share in ("flotilla", 1.1, 0.9), ("network", 1.25, 0.85):
        yield Target("halo", f"cpu {transport} 8", "halo", True, of(f"{CORE} x8", "halo"), "8 native copies", slowdown)
        for name in "share_work", "nbody_strong", "nbody_weak":
            yield Target("efficiency", f"cpu {transport} 12", name, False, of(CORE, name, 12), "12 native cores", share)
        for name in "broadcast", "all_gather", "all_to_all", "all_reduce":
            yield Target("collectives", f"cpu {transport} 8", name, True, of(f"mpi {transport}", name), "MPI",
                         1.2 if name == "all_to_all" else 1.5)


def extension_targets() -> Iterator[Target]:
    twelve, main = "cpu flotilla 12", "main flotilla 1"
    yield Target("tiled_filter", "main capped", "filter", True,
                 lambda results: max(results("main capped", name) for name in ("filter_kernels", "copy")),
                 "the longer of computing and transfers", 1.2)
    for name, speedup in ("matrix_product", 10), ("fft", 7):
        yield Target("split", twelve, name, True, of(CORE, name, 1 / speedup), f"a native core / {speedup}")
    for ending in "", "_moved":
        yield Target("split", twelve, f"heat_split{ending}", True, of(twelve, f"heat_by_hand{ending}"), "by hand", 1.1)
    yield bound("split", "cpu 4+1+1", "split_balance_5", 90, at_most=False)
    yield Target("shared", main, "shared_touched_moved", True,
                 total(of(main, "shared_untouched_moved"), of(main, "touches", 256)), "untouched + 256 KiB a touch")
    yield Target("shared", main, "shared_scan", False, of(main, "plain_read"), "clEnqueueReadBuffer", 0.5)


def same_bytes(group: str, setup: str, native: str, figure: str) -> Target:
    return Target(group, setup, f"{figure}_checksum", True, of(native, f"{figure}_checksum"), "native", exact=True)


def transfer_bound(results: Results) -> float:
    """Milliseconds in which the driver moves a step's input up and its output down, both at once."""
    slower = min(results(NATIVE, "mapped_upload"), results(NATIVE, "mapped_download"))
    return results(NATIVE, "streamed_size") / 2 * 2**20 / slower / 1e6


def one_device_targets() -> Iterator[Target]:
    yield bound("mapping", "cpu flotilla 1", "map_and_unmap", 0.5)
    for setup in "cpu flotilla 8", "one device always 8":
        yield bound("repeats", setup, "repeated_split", 8 * 3)
    yield Target("one_device", AUTO, "flow", True, of(CORES, "flow", 1 / 0.7), "12 native cores / 0.7")
    yield same_bytes("one_device", AUTO, CORES, "flow")
    yield Target("one_device", AUTO, "histogram", True, of(CORE, "histogram", 1 / 9), "a native core / 9")
    for name in "stencil", "product", "packed":
        yield same_bytes("memory", "one device capped", f"{CORE} 8", name)
        yield bound("memory", "one device capped", f"{name}_spilled", 0)
    yield bound("memory", "one device 1G", "buffer_application_memory", 512)
    yield same_bytes("spill", "main streamed", NATIVE, "streamed")
    yield Target("spill", "main streamed", "streamed", True, transfer_bound, "transfers", 1 / 0.7)


def loop_targets() -> Iterator[Target]:
    yield Target("rounds", "one device of 64", "repeated_split", True,
                 of("one device of 8", "repeated_split"), "8 members", 1.5)
    for transport, work, loop in product(("flotilla", "network"), SOLVER_WORK,
                                         ("stencil", "sum_on_host", "sum_on_device")):
        setup, port, figure = f"one device {transport}", f"ported {transport}", f"work{work}_{loop}"
        share = 0.8 if transport == "network" else 0.95 if work > 4 else 1 if loop == "stencil" else 0.8
        yield Target("by_hand", setup, figure, True, of(port, figure, 1 / share), f"the port / {share}")
        yield same_bytes("by_hand", setup, port, figure)


def survival_targets(results: Results) -> Iterator[Target]:
    for name in (setup.split()[2] for setup in results.values if setup.endswith(" struck")):
        plain, whole, struck, fewer = (f"one device {name} {kind}" for kind in ("plain", "whole", "struck", "fewer"))
        yield Target("survival", whole, name, True, of(plain, name, 1 / 0.95), "no --survive / 0.95")
        # A killed rank is noticed at once.
        yield Target("survival", struck, f"{name}_longest_pause", True, of(struck, f"{name}_interval"), "the interval",
                     margin=2000)
        yield Target("survival", struck, f"{name}_last_quarter", True, of(fewer, f"{name}_last_quarter", 1 / 0.9),
                     "a fresh run on one less / 0.9")
        yield replace(same_bytes("survival", struck, plain, name), reference_name="no fault")
        late = f"{name}_memory_late"
        yield Target("survival", whole, late, True, total(of(plain, late), of(plain, f"{name}_buffers", 4)),
                     "no --survive + 4 × the buffers", margin=16)
        yield Target("survival", whole, late, True, of(whole, f"{name}_memory_early"), "early", margin=16)


def forecast_targets(results: Results) -> Iterator[Target]:
    for name, ranks in product(timed_programs(results, "one device foretelling"), FORECAST_RANKS):
        for at_most, factor in (False, 0.7), (True, 1.3):
            yield Target("forecast", "one device foretelling", f"{name}_kernels_on_{ranks}", at_most,
                         of(f"one device real {ranks}", f"{name}_kernels"), "the real time", factor)


def application_targets(results: Results) -> Iterator[Target]:
    for name in timed_programs(results, APPLICATIONS):
        yield same_bytes("applications", APPLICATIONS, CORES, name)
        yield Target("applications", APPLICATIONS, name, True, of(CORES, name, 1 / 0.7), "12 native cores / 0.7")


def timed_programs(results: Results, setup: str) -> list[str]:
    return [figure.removesuffix("_blocking_calls") for figure in results.values.get(setup, ())
            if figure.endswith("_blocking_calls")]


def polybench_names(results: Results) -> list[str]:
    """Those that ran natively, so that one which failed on Flotilla is missed."""
    applications = timed_programs(results, APPLICATIONS)
    return [name for name in timed_programs(results, CORES) if name not in applications]


def allowance(name: str) -> Term:
    return lambda results: 1.05 * results(NATIVE, name) + 1 + 0.006 * results(NATIVE, f"{name}_blocking_calls")


def polybench_targets(results: Results) -> Iterator[Target]:
    for name in polybench_names(results):
        yield same_bytes("polybench", AUTO, CORES, name)
        yield same_bytes("polybench_always", "one device always", CORES, name)
        yield Target("polybench_never", AUTO, name, True, of("one device never", name, 1 / 0.9), "never split / 0.9")
        if name in ("2mm", "3mm", "gemm", "syrk", "syr2k", "fdtd-2d"):
            yield Target("polybench_core", AUTO, name, True, of(CORE, name, 1 / 9), "a native core / 9")
    if polybench_names(results):
        yield bound("polybench", AUTO, "share_of_native", 0.75, at_most=False)
        yield bound("polybench_network", "one device network", "share_of_native", 0.6, at_most=False)
    if "triad" in results.units:
        yield Target("polybench", AUTO, "triad", False, of(CORES, "triad"), "12 native cores", 0.8)
    for name in timed_programs(results, NATIVE):
        yield same_bytes("polybench_main", "main flotilla 1", NATIVE, name)
        yield Target("polybench_main", "main flotilla 1", name, True, allowance(name),
                     "1.05 × native + 1 ms + 6 µs a blocking call")


def add_means(results: Results) -> None:
    """The geometric mean over PolyBench of the speed as a share of twelve native cores'."""
    names = polybench_names(results)
    for setup in AUTO, "one device network":
        if names and set(names) <= set(timed_programs(results, setup)):
            results.values[setup].pop("share_of_native", None)
            shares = [results(CORES, name) / results(setup, name) for name in names]
            results.add(setup, "share_of_native", statistics.geometric_mean(shares), "×")


def cost_targets() -> Iterator[Target]:
    two, eight = "main flotilla 2", "cpu flotilla 8"
    yield Target("start", two, "start", True, of(NATIVE, "start"), "native", margin=0.4)
    yield Target("idle", two, "rank_memory_idle_end", True, of(NATIVE, "application_memory_idle_end"), "native",
                 margin=256)
    yield bound("idle", two, "rank_idle_cpu", 2)
    yield Target("crowded", "crowded flotilla 3", "round_trip", True, of("crowded native", "round_trip"), "native", 5)
    for name in "enqueue", "enqueue_with_live_buffers", "enqueue_after_many":
        yield bound("enqueue", eight, name, 2)
    for way in "pointer", "pointer_among_many", "indirect_among_many":
        yield Target("enqueue", eight, f"enqueue_with_pointers_{way}", True, of(eight, "enqueue_with_pointers_buffer"),
                     "with a buffer", margin=2)
    for role in "application", "rank":
        yield Target("enqueue", eight, f"{role}_memory_late", True, of(eight, f"{role}_memory_early"), "early",
                     margin=16)


def peer_targets() -> Iterator[Target]:
    """Against the peer's own transport, TCP, as well. A tenth is allowed for noise."""
    for setup in "compared flotilla", "compared network":
        for name, lead in ("hop", 5), ("stream", 5), ("small_update", 500):
            yield Target("peer", setup, name, True, of(PEER, name, 1 / lead), f"peer / {lead}")
        for name in "round_trip", "kernel_then_read", "shared_table", "halo":
            yield Target("peer", setup, name, True, of(PEER, name), "peer", 1.1)
        for name in "upload", "download", "migrate", "share_work":
            yield Target("peer", setup, name, False, of(PEER, name), "peer", 0.9)


def targets_for(results: Results) -> list[Target]:
    targets = [*path_targets(), *cluster_targets(), *extension_targets(), *cost_targets(), *one_device_targets(),
               *loop_targets(), *direct_targets(results), *polybench_targets(results),
               *survival_targets(results), *forecast_targets(results), *application_targets(results)]
    targets += peer_targets() if PEER in results.values else []
    return [target for group in results.groups for target in targets if target.group == group]
