include_directories(.)

file(GLOB workloads CONFIGURE_DEPENDS workloads/*.cpp)
add_executable(yardstick ${workloads})
target_link_libraries(yardstick PRIVATE flotilla_app)

add_executable(list_devices list_devices.cpp)
target_link_libraries(list_devices PRIVATE flotilla_app)

foreach(name mpi_floor mpi_collectives)
    add_executable(${name} ${name}.cpp)
    target_link_libraries(${name} PRIVATE MPI::MPI_C)
    target_compile_definitions(${name} PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
endforeach()

# All that scripts/benchmark runs.
add_custom_target(benchmark-programs)
add_dependencies(benchmark-programs
    flotilla flotilla_icd yardstick list_devices mpi_floor mpi_collectives heat heat_split tiled_filter matrix_product fft)
