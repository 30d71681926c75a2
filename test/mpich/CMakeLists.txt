# Where MPICH is installed beside the build's MPI, a short set of tests runs on it too, from a second pair of programs.
find_program(FLOTILLA_MPICH_COMPILER mpicc.mpich)
pkg_check_modules(mpich QUIET IMPORTED_TARGET mpich)
if(NOT FLOTILLA_MPICH_COMPILER OR NOT mpich_FOUND)
    return()
endif()
flotilla_find_mpirun(FLOTILLA_MPICH_MPIRUN ${FLOTILLA_MPICH_COMPILER})

add_library(flotilla_mpich STATIC ${PROJECT_SOURCE_DIR}/runtime/mpi/world.cpp)
target_include_directories(flotilla_mpich PRIVATE $<TARGET_PROPERTY:flotilla_mpi,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(flotilla_mpich PRIVATE MPICH_SKIP_MPICXX)
target_link_libraries(flotilla_mpich PRIVATE flotilla_transport PkgConfig::mpich)

set(root ${PROJECT_BINARY_DIR}/mpich)
flotilla_programs(flotilla-mpich ${root} PkgConfig::mpich flotilla_mpich ${FLOTILLA_MPICH_MPIRUN})
file(MAKE_DIRECTORY ${root}/${FLOTILLA_PRIVATE_DIR})
set(private_parts libflotilla_icd.so flotilla-analyser flotilla-probe python)
list(TRANSFORM private_parts PREPEND ${FLOTILLA_PRIVATE_DIR}/)
foreach(shared test examples ${private_parts})
    file(CREATE_LINK ${PROJECT_BINARY_DIR}/${shared} ${root}/${shared} SYMBOLIC)
endforeach()

set(FLOTILLA_BUILD_BIN ${root}/bin)
flotilla_run_test(mpich-heat OPTIONS -n 3 COMMAND heat 128 100 60)
flotilla_run_test(mpich-heat-network OPTIONS -n 3 --network-only COMMAND heat 128 100 60 none)

set(FLOTILLA_TESTED_BUILD ${root})
set(FLOTILLA_MPIRUN ${FLOTILLA_MPICH_MPIRUN})
flotilla_command_test(mpich ../launcher/test_mpi.py)
