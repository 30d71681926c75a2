flotilla_library(flotilla_runtime FOLDERS base protocol link exec
    USES flotilla_opencl_headers fmt::fmt-header-only Threads::Threads)
set_property(SOURCE base/version.cpp APPEND PROPERTY COMPILE_DEFINITIONS FLOTILLA_VERSION="${PROJECT_VERSION}")

flotilla_library(flotilla_mpi FOLDERS mpi USES flotilla_runtime)
target_link_libraries(flotilla_mpi PRIVATE MPI::MPI_C)
target_compile_definitions(flotilla_mpi PRIVATE OMPI_SKIP_MPICXX)
