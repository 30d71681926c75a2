"""The ICD can live in any process."""


def library(bench):
    return bench.build / "lib/flotilla/libflotilla_icd.so"


def test_it_exports_only_what_the_loaders_look_up(bench):
    lines = bench.output("nm", "--dynamic", "--defined-only", library(bench)).splitlines()
    assert sorted(line.split()[-1] for line in lines) == [
        "clGetExtensionFunctionAddress", "clGetPlatformInfo", "clIcdGetPlatformIDsKHR"]


def test_it_needs_neither_mpi_nor_a_loader_and_is_never_unloaded(bench):
    section = bench.output("readelf", "--dynamic", library(bench))
    assert "libmpi" not in section and "libOpenCL" not in section
    assert "NODELETE" in section
