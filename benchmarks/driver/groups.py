"""What each group of rows runs. Runs that are compared follow each other, so that they meet the same machine."""
import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace

from . import suites
from .runner import Run
from .setups import ONE_CORE, Machine, Setup, transport_options
from .targets import FORECAST_RANKS, SOLVER_WORK

TRANSPORTS = ("flotilla", "network")
SCALING_RANKS = (2, 4, 8, 12)
# A program that sizes its work by the compute units then does the same sums as natively.
NATIVE_UNITS = ("--report-units", "sum")
EXCHANGES = ("round_trip", "stream", "kernel_then_read", "hop", "shared_table", "small_update")


def yardstick(setup: Setup, *workloads: str) -> Run:
    return Run(setup, "yardstick", workloads)


def small(machine: Machine) -> bool:
    return machine.most_ranks is not None


def heat(machine: Machine, setup: Setup, rows: int, figure: str, program: str = "heat") -> Run:
    size = (128, rows // 16, 10) if small(machine) else (2048, rows, 62)
    return Run(setup, program, (*map(str, size), "none"), figure)


def floor(machine: Machine) -> Iterator[Run]:
    """MPI alone, which `latency`, `transfers` and `exchange` are held against"""
    for transport in TRANSPORTS:
        yield Run(machine.mpi(2, transport), "mpi_floor")


def on_main_device(machine: Machine, *workloads: str) -> Iterator[Run]:
    for setup in machine.native(), *(machine.main(1, transport) for transport in TRANSPORTS):
        yield yardstick(setup, *workloads)


def latency(machine: Machine) -> Iterator[Run]:
    """round_trip, stream, kernel_then_read, 32 queues, and round_trip beside a transfer"""
    return on_main_device(machine, "round_trip", "stream", "kernel_then_read", "many_queues",
                          "round_trip_beside_transfer")


def transfers(machine: Machine) -> Iterator[Run]:
    """upload and download, also mapped and by size, and migrate"""
    yield from on_main_device(machine, "upload", "download", "mapped_transfers", "transfers_by_size")
    for transport in TRANSPORTS:
        yield yardstick(machine.main(2, transport), "migrate")


def gpu_direct(machine: Machine) -> Iterator[Run]:
    """migrate by size, start-up, round_trip and small buffers with each --gpu-direct; needs an NVIDIA GPU"""
    if machine.main_type != "gpu":
        return
    plain = machine.mpi(2, "flotilla")
    yield Run(replace(plain, variables=plain.variables | machine.native().variables), "gpu_floor", ("import",))
    for mode in "off", "on", "auto":
        setup = machine.flotilla(f"direct {mode}", "-n", "2", "--device-type", "gpu", "--gpu-direct", mode,
                                 variables=machine.native().variables)
        yield yardstick(setup, "migrate", "migrate_by_size", "round_trip", "small_buffers")
        yield Run(setup, "list_devices", (), "start", time_whole=True)


def exchange(machine: Machine) -> Iterator[Run]:
    """hop and small_update between two one-core ranks"""
    for setup in machine.native_core(), *(machine.cpu(2, transport) for transport in TRANSPORTS):
        yield yardstick(setup, *EXCHANGES)


def peer(machine: Machine) -> Iterator[Run]:
    """two one-core devices beside PoCL-Remote's; needs --peer"""
    for setup in machine.beside_peer():
        yield yardstick(setup, *EXCHANGES, "upload", "download", "migrate", "halo", "share_work")


def halo(machine: Machine) -> Iterator[Run]:
    """a stencil on eight one-core ranks beside eight native copies"""
    for setup in machine.native_core(), machine.native_core(8), *(machine.cpu(8, each) for each in TRANSPORTS):
        yield yardstick(setup, "halo")


def collectives(machine: Machine) -> Iterator[Run]:
    """64 MiB collectives on eight one-core ranks beside MPI's"""
    for transport in TRANSPORTS:
        yield Run(machine.mpi(8, transport), "mpi_collectives")
        yield yardstick(machine.cpu(8, transport), "collectives")


def efficiency(machine: Machine) -> Iterator[Run]:
    """share_work and N-body on twelve one-core ranks"""
    for setup in machine.native_core(), *(machine.cpu(12, transport) for transport in TRANSPORTS):
        yield yardstick(setup, "share_work", "nbody_strong", "nbody_weak")
    yield yardstick(machine.native_core(12), "nbody_strong")  # what twelve cores of this machine can do at once


def tiled_filter(machine: Machine) -> Iterator[Run]:
    """a blur of an image four times the device's cap, and the same with next to no computing"""
    cap, span = ("256M", "17") if machine.main_type == "gpu" else ("64M", "3")
    cap, span = ("1M", "3") if small(machine) else (cap, span)
    setup = machine.flotilla("main capped", "-n", "1", "--device-type", machine.main_type, "--device-memory", cap)
    yield Run(setup, "tiled_filter", (span, "3"), "filter")
    yield Run(setup, "tiled_filter", ("1", "3"), "copy")


def split(machine: Machine) -> Iterator[Run]:
    """the matrix product, the FFT and both heat programs on twelve one-core ranks, and shares of unequal devices"""
    for program, side, tiny in ("matrix_product", "1152", "64"), ("fft", "4096", "64"):
        for setup in machine.native_core(), machine.cpu(12):
            yield Run(setup, program, (tiny if small(machine) else side, "3"))
    for program, figure in ("heat", "heat_by_hand"), ("heat_split", "heat_split"):
        yield replace(heat(machine, machine.cpu(12), 6144, figure, program), count_bytes=True)
    yield yardstick(machine.cpu_cores("cpu 4+1+1", [min(4, len(machine.cores)), 1, 1]), "split_balance")


def mapping(machine: Machine) -> Iterator[Run]:
    """map and unmap 64 MiB on a CPU device of this machine"""
    for setup in machine.native_core(), machine.cpu(1):
        yield yardstick(setup, "map_and_unmap")


def repeats(machine: Machine) -> Iterator[Run]:
    """the application's CPU time for a repeated split launch on eight devices"""
    for setup in machine.cpu(8), machine.one_device("always 8", 8, "--split", "always", "--report-units", "sum"):
        yield yardstick(setup, "repeated_split")


def rounds(machine: Machine) -> Iterator[Run]:
    """the application's CPU time for a repeated launch on 8 members and on 64; not run by default"""
    for ranks in 8, 64:
        options = "-n", str(machine.ranks(ranks)), "--device-type", "cpu", "--one-device", "--split", "always"
        setup = machine.flotilla(f"one device of {ranks}", *options, "--report-units", "sum",
                                 variables=ONE_CORE | machine.cpu(1).variables)
        yield yardstick(setup, "repeated_split")


def by_hand(machine: Machine) -> Iterator[Run]:
    """a solver's three loops on twelve one-core ranks as one device, beside a port to MPI by hand"""
    for transport in TRANSPORTS:
        for work in SOLVER_WORK:
            arguments, figure = (str(machine.ranks(12)), str(work)), f"work{work}"
            yield Run(machine.ported(12, transport), "ported_solver", arguments, figure)
            setup = machine.one_device(transport, 12, *transport_options(transport))
            yield Run(setup, "plain_solver", arguments, figure, warm_up=True)


def one_device(machine: Machine) -> Iterator[Run]:
    """the lattice-Boltzmann example and a histogram of 1 GiB, on twelve one-core ranks as one device"""
    flow, mib = (("64", "5"), "1") if small(machine) else (("2048", "40"), "1024")
    for setup in machine.native_cores(12), machine.one_device("auto", 12):
        yield Run(setup, "lattice_boltzmann", (*flow, "none"), warm_up=True)
    for setup in machine.native_core(), machine.native_cores(12), machine.one_device("auto", 12):
        yield Run(setup, "histogram", (mib, "1"))


def memory(machine: Machine) -> Iterator[Run]:
    """data of six times a member's memory on eight members; a buffer of 6 GiB"""
    cap, side = (1, 200) if small(machine) else (48, 2048)  # the lattice has 72 bytes for each cell
    mib = "2" if small(machine) else str(6 * cap)
    for setup in machine.native_cores(8), machine.one_device("capped", 8, "--device-memory", f"{cap}M"):
        counted = "capped" in setup.name
        for problem in "stencil", "product":
            yield Run(setup, "large_problems", (problem, mib), problem, counted)
        yield Run(setup, "lattice_boltzmann", (str(side), "6", "none"), "packed", counted)
    yield Run(machine.one_device("1G", 8, "--device-memory", "1G"), "large_problems",
              ("buffer", "16" if small(machine) else "6144"))


def spill(machine: Machine) -> Iterator[Run]:
    """a stencil over four times a device's capped memory"""
    cap = 2 if small(machine) else 512
    options = "-n", "1", "--device-type", machine.main_type, "--device-memory", f"{cap}M", "--one-device"
    for setup in machine.native(), machine.flotilla("main streamed", *options):
        yield Run(setup, "large_problems", ("stencil", str(4 * cap), "6", "2"), "streamed")  # no buffer above the cap
    yield yardstick(machine.native(), "mapped_transfers")


def polybench(machine: Machine) -> Iterator[Run]:
    """PolyBench and BabelStream on twelve one-core ranks as one device; needs --polybench or --babelstream"""
    setups = machine.native_cores(12), machine.one_device("auto", 12)
    yield from suites.polybench(machine, *setups)
    yield from suites.babelstream(machine, *setups)


def polybench_network(machine: Machine) -> Iterator[Run]:
    """PolyBench as one device over TCP"""
    return suites.polybench(machine, machine.one_device("network", 12, "--network-only"), warm_up=False)


def polybench_always(machine: Machine) -> Iterator[Run]:
    """the same with --split always"""
    return suites.polybench(machine, machine.one_device("always", 12, "--split", "always"), warm_up=False)


def polybench_core(machine: Machine) -> Iterator[Run]:
    """the same natively on one core"""
    return suites.polybench(machine, machine.native_core(), warm_up=False)


def polybench_never(machine: Machine) -> Iterator[Run]:
    """the same with --split never"""
    return suites.polybench(machine, machine.one_device("never", 12, "--split", "never"), warm_up=False)


def polybench_main(machine: Machine) -> Iterator[Run]:
    """PolyBench on one GPU; needs --polybench"""
    return suites.polybench(machine, machine.native(), machine.main(1))


def applications(machine: Machine) -> Iterator[Run]:
    """each --application on twelve cores, and on twelve one-core ranks as one device"""
    for name, command in machine.applications.items():
        for setup in machine.native_cores(12), machine.one_device("applications", 12, *NATIVE_UNITS):
            yield replace(suites.timed(machine, setup, name, command), warm_up=True, long=True)


def applications_core(machine: Machine) -> Iterator[Run]:
    """the same natively on one core"""
    for name, command in machine.applications.items():
        yield replace(suites.timed(machine, machine.native_core(), name, command), long=True)


def survival(machine: Machine) -> Iterator[Run]:
    """each --application, or else a minute of the solver, with --survive and with a lost rank; not run by default"""
    ranks = machine.ranks(12)
    solver = [machine.program("plain_solver"), str(ranks), "4" if small(machine) else "300"]
    for name, command in (machine.applications or {"solver": solver}).items():
        # Only the end of the first run is compared, so it also fills the caches of kernels and counts the launches.
        for kind in "fewer", "plain", "whole", "struck":
            options = () if kind == "plain" else ("--survive",)
            setup = machine.one_device(f"{name} {kind}", ranks - (kind == "fewer"), *NATIVE_UNITS, *options)
            yield replace(suites.timed(machine, setup, name, command), long=True,
                          counted_by=f"one device {name} fewer", loses_rank=kind == "struck")


def forecast(machine: Machine) -> Iterator[Run]:
    """--forecast from one rank beside runs on 4 and 12, of each --application or else the solver; not run by default"""
    solver = [machine.program("plain_solver"), str(machine.ranks(12))]
    foretelling = "--forecast", ",".join(map(str, FORECAST_RANKS)), "--forecast-link", "6G,1us"  # as shared memory
    setups = [machine.one_device("foretelling", 1, *NATIVE_UNITS, *foretelling),
              *(machine.one_device(f"real {ranks}", ranks, *NATIVE_UNITS, "--summary") for ranks in FORECAST_RANKS)]
    for name, command in (machine.applications or {"work4": [*solver, "4"], "work16": [*solver, "16"]}).items():
        for setup in setups:
            yield replace(suites.timed(machine, setup, name, command), warm_up=True, long=True)


def simulated(machine: Machine) -> Iterator[Run]:
    """the solver's weak scaling on up to 1,024 simulated GPUs; not run by default"""
    yield Run(Setup("simulated"), "simulated-scaling", ("4",) if small(machine) else ("16", "64", "1024"), long=True)


def shared(machine: Machine) -> Iterator[Run]:
    """the cost of touching and of scanning a 1 GiB shared allocation"""
    for workload in "shared_untouched", "shared_touched":
        yield Run(machine.main(1), "yardstick", (workload,), workload, count_bytes=True)
    yield yardstick(machine.main(1), "shared_scan")


def start(machine: Machine) -> Iterator[Run]:
    """`clinfo -l` from start to exit"""
    program, arguments = ("clinfo", ("-l",)) if shutil.which("clinfo") else ("list_devices", ())
    for setup in 3 * (machine.native(), machine.main(2)):
        yield Run(setup, program, arguments, "start", time_whole=True)


def idle(machine: Machine) -> Iterator[Run]:
    """memory and CPU time of a job that waits"""
    for setup in machine.native(), machine.main(2):
        yield yardstick(setup, "idle")


def crowded(machine: Machine) -> Iterator[Run]:
    """three compute ranks on two cores"""
    for name, setup in ("crowded native", machine.native_core()), ("crowded flotilla 3", machine.cpu(3)):
        yield yardstick(machine.on_two_cores(name, setup), "round_trip", "stream", "kernel_then_read", "hop")


def enqueue(machine: Machine) -> Iterator[Run]:
    """an enqueue's cost: alone, with 100,000 buffers, after ten million commands, and with pointers"""
    yield yardstick(machine.cpu(8), "enqueue", "enqueue_after_many", "enqueue_with_live_buffers")
    yield yardstick(machine.cpu(8), "enqueue_with_pointers")


def scaling(machine: Machine) -> Iterator[Run]:
    """strong and weak scaling of heat and N-body on up to twelve one-core ranks; `efficiency` has N-body's ends"""
    for ranks, setup in (1, machine.native_core()), *((ranks, machine.cpu(ranks)) for ranks in SCALING_RANKS):
        yield heat(machine, setup, 3072, "heat_strong")
        yield heat(machine, setup, 512 * machine.ranks(ranks), "heat_weak")
        if ranks not in (1, 12):
            yield yardstick(setup, "nbody_strong", "nbody_weak")


def many_ranks(machine: Machine) -> Iterator[Run]:
    """the heat example on 64 ranks, for its check alone; not run by default"""
    setup = machine.flotilla("cpu flotilla 64", "-n", str(machine.ranks(64)), "--device-type", "cpu",
                             variables=machine.cpu(1).variables)
    yield Run(setup, "heat", ("256", "1024", "50", "none"))


GROUPS: dict[str, Callable[[Machine], Iterator[Run]]] = {
    group.__name__: group for group in (floor, latency, transfers, gpu_direct, exchange, peer, halo, collectives,
                                        efficiency, tiled_filter, split, mapping, repeats, rounds, by_hand, one_device,
                                        memory, spill, polybench, polybench_network, polybench_always, polybench_core,
                                        polybench_never, polybench_main, applications, applications_core, survival,
                                        forecast, simulated, shared, start, idle, crowded, enqueue, scaling,
                                        many_ranks)}
DEFAULT_GROUPS = [name for name in GROUPS if name not in ("rounds", "survival", "forecast", "simulated", "many_ranks")]
NEEDS = {"latency": "floor", "transfers": "floor", "exchange": "floor", "scaling": "efficiency"}
