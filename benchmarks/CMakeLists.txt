include_directories(.)

file(GLOB workloads CONFIGURE_DEPENDS workloads/*.cpp)
add_executable(yardstick ${workloads})
target_link_libraries(yardstick PRIVATE flotilla_app)

foreach(name list_devices large_problems host_pointers plain_solver)
    add_executable(${name} ${name}.cpp)
    target_link_libraries(${name} PRIVATE flotilla_app)
endforeach()

add_library(stopwatch MODULE stopwatch.cpp)
target_link_libraries(stopwatch PRIVATE flotilla_app ${CMAKE_DL_LIBS})
set_target_properties(stopwatch PROPERTIES CXX_VISIBILITY_PRESET default)

foreach(name mpi_floor mpi_collectives ported_solver gpu_floor)
    add_executable(${name} ${name}.cpp)
    target_link_libraries(${name} PRIVATE MPI::MPI_C)
    target_compile_definitions(${name} PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
endforeach()
target_link_libraries(ported_solver PRIVATE flotilla_app)
target_link_libraries(gpu_floor PRIVATE flotilla_app flotilla_compute_node)

# All that scripts/benchmark runs.
add_custom_target(benchmark-programs)
add_dependencies(benchmark-programs
    flotilla flotilla_icd yardstick list_devices large_problems host_pointers stopwatch mpi_floor mpi_collectives
    plain_solver ported_solver gpu_floor heat heat_split tiled_filter matrix_product fft lattice_boltzmann histogram)
