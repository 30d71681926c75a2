"""For Spack 1.0 and later: spack repo add packaging/spack_repo/flotilla && spack install flotilla"""
from pathlib import Path

from spack.package import depends_on, license, requires, variant, version
from spack_repo.builtin.build_systems.cmake import CMakePackage


class Flotilla(CMakePackage):
    """Every GPU of a cluster as one OpenCL device."""

    git = Path(__file__).resolve().parents[5].as_uri()  # the checkout that this file is in

    license("Apache-2.0")
    version("main", branch="main")
    variant("analyser", default=True, description="Build the analyser, without which no kernel is split")
    requires("platform=linux")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    for tool in "cmake@3.21:", "pkgconfig", "boost", "cli11@2.1:", "fmt@9:", "nlohmann-json@3.11:":
        depends_on(tool, type="build")
    depends_on("hwloc@2:")
    depends_on("mpi", type=("build", "link", "run"))
    depends_on("ocl-icd@2.3: +headers")
    depends_on("llvm@15:22 +clang +llvm_dylib +link_llvm_dylib", when="+analyser")

    def cmake_args(self) -> list[str]:
        arguments = [self.define("FLOTILLA_TESTS", False), self.define("MPI_C_COMPILER", self.spec["mpi"].mpicc),
                     self.define_from_variant("FLOTILLA_LLVM", "analyser")]
        if self.spec.satisfies("+analyser"):
            arguments.append(self.define("FLOTILLA_LLVM_CONFIG", self.spec["llvm"].prefix.bin.join("llvm-config")))
        return arguments
