"""The ways in which a program is run: on the native driver, on Flotilla, on the peer or under mpirun."""
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

ONE_CORE = {"POCL_MAX_PTHREAD_COUNT": "1", "POCL_CPU_MAX_CU_COUNT": "1"}


@dataclass(frozen=True)
class Setup:
    name: str
    prefix: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)
    cores: tuple[int, ...] = ()  # if set, a copy runs on each at once, bound to it as a rank would be


class Machine:
    """Set-ups named "main ..." use its GPU, or its CPU if it has none; those named "cpu ..." use one-core devices.

    With `most_ranks`, a set-up keeps its name but has no more ranks than that.
    """

    polybench: Path | None = None
    babelstream: Path | None = None

    def __init__(self, build: Path, peer: Path | None, most_ranks: int | None) -> None:
        self.build = build
        self.applications: dict[str, list[str]] = {}  # by name, with their arguments
        self.peer_prefix = peer
        self.most_ranks = most_ranks
        self.cores = sorted(os.sched_getaffinity(0))
        self.devices = subprocess.run([self.program("list_devices")], capture_output=True, text=True, timeout=60,
                                      check=True).stdout.splitlines()
        self.main_type = "gpu" if any(line.startswith("gpu") for line in self.devices) else "cpu"

    def program(self, name: str) -> str:
        paths = [self.build / folder / name for folder in ("benchmarks", "examples", "test/scaling")]
        return next((str(path) for path in paths if path.exists()), name)

    def ranks(self, wanted: int) -> int:
        return min(wanted, self.most_ranks or wanted)

    def native(self) -> Setup:
        return Setup("main native", variables={"OPENCL_DEVICE_TYPE": self.main_type, **only_driver(self.main_type)})

    def native_cores(self, count: int) -> Setup:
        """One device that shares its memory among the cores, which is as well as `count` ranks can do."""
        cores = self.cores[-self.ranks(count):]
        return Setup(f"cpu native {count}", ("taskset", "-c", ",".join(map(str, cores))),
                     {"OPENCL_DEVICE_TYPE": "cpu", **dict.fromkeys(ONE_CORE, str(len(cores))), **only_driver("cpu")})

    def native_core(self, copies: int = 1) -> Setup:
        count = self.ranks(copies)
        spread = tuple(self.cores[-1 - i * len(self.cores) // count] for i in range(count))
        return Setup("cpu native" + (f" x{copies}" if copies > 1 else ""), (),
                     {"OPENCL_DEVICE_TYPE": "cpu", **ONE_CORE, **only_driver("cpu")}, spread)

    def flotilla(self, name: str, *options: str, variables: dict[str, str] | None = None) -> Setup:
        return Setup(name, (str(self.build / "bin/flotilla"), "run", *options, "--"), variables or {})

    def main(self, ranks: int, transport: str = "flotilla") -> Setup:
        return self.flotilla(f"main {transport} {ranks}", "-n", str(ranks), "--device-type", self.main_type,
                             *transport_options(transport), variables=only_driver(self.main_type))

    def cpu(self, ranks: int, transport: str = "flotilla") -> Setup:
        return self.cpu_cores(f"cpu {transport} {ranks}", [1] * self.ranks(ranks), *transport_options(transport))

    def one_device(self, name: str, ranks: int, *options: str) -> Setup:
        return self.cpu_cores(f"one device {name}", [1] * self.ranks(ranks), "--one-device", *options)

    def cpu_cores(self, name: str, cores: list[int], *options: str) -> Setup:
        return self.flotilla(name, "--device-type", "cpu", "--cores", ",".join(map(str, cores)), *options,
                             variables=only_driver("cpu"))

    def on_two_cores(self, name: str, setup: Setup) -> Setup:
        return Setup(name, ("taskset", "-c", ",".join(map(str, self.cores[:2])), *setup.prefix), setup.variables)

    def beside_peer(self) -> list[Setup]:
        """All on the PoCL that came with the peer, since versions differ manyfold in the speed of a kernel."""
        if not self.peer_prefix:
            return []
        driver = {"OCL_ICD_VENDORS": f"{self.peer_prefix}/etc/OpenCL/vendors/", "OCL_ICD_FILENAMES": ""}
        ours = {"native": self.native_core(), "flotilla": self.cpu(2), "network": self.cpu(2, "network")}
        wrapper = str(Path(__file__).parent.parent / "with-peer")
        return [*(Setup(f"compared {kind}", setup.prefix, setup.variables | driver) for kind, setup in ours.items()),
                Setup("compared peer", (wrapper, str(self.peer_prefix), "2"), ONE_CORE)]

    def ported(self, ranks: int, transport: str) -> Setup:
        """An OpenCL program that uses MPI itself, with a core for each rank."""
        mpi = self.mpi(ranks, transport, "core:overload-allowed")
        return Setup(f"ported {transport}", mpi.prefix, mpi.variables | self.native_core().variables)

    def mpi(self, ranks: int, transport: str, binding: str = "none") -> Setup:
        btl = "self,tcp" if transport == "network" else "self,vader"
        return Setup(f"mpi {transport}",
                     ("mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", binding, "--stdin", "none",
                      "--mca", "pml", "ob1", "--mca", "btl", btl, "--mca", "btl_tcp_if_include", "lo",
                      "-n", str(self.ranks(ranks))),
                     {"HWLOC_COMPONENTS": "-opencl", "OMPI_MCA_plm": "isolated"})


def transport_options(transport: str) -> list[str]:
    return ["--network-only"] if transport == "network" else []


def only_driver(device_type: str) -> dict[str, str]:
    """Loading a GPU's driver in a dozen CPU ranks would take longer than most workloads, and other people's programs
    take the first platform."""
    drivers = os.environ.get("OCL_ICD_FILENAMES", "").split(":")
    wanted = [name for name in drivers if name and ("pocl" in name) == (device_type == "cpu")]
    return {"OCL_ICD_FILENAMES": wanted[0]} if wanted else {}
