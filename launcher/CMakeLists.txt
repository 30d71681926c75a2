flotilla_library(flotilla_launcher_base FOLDERS system input mpi USES flotilla_runtime)
target_compile_definitions(flotilla_launcher_base PRIVATE FLOTILLA_PRIVATE_DIR="${FLOTILLA_PRIVATE_DIR}")
flotilla_library(flotilla_launcher FOLDERS mpirun job reports map commands USES flotilla_launcher_base flotilla_analysis)
target_link_libraries(flotilla_launcher PRIVATE nlohmann_json::nlohmann_json)

flotilla_library(flotilla_rank FOLDERS rank USES flotilla_launcher_base flotilla_host_rank flotilla_compute_node
    ${CMAKE_DL_LIBS})

# These are the same for every MPI.
add_library(flotilla_main OBJECT main.cpp)
target_link_libraries(flotilla_main PUBLIC flotilla_launcher PRIVATE CLI11::CLI11)
add_library(flotilla_rank_main OBJECT rank_main.cpp)
target_link_libraries(flotilla_rank_main PUBLIC flotilla_rank PRIVATE CLI11::CLI11)
target_include_directories(flotilla_rank_main PRIVATE $<TARGET_PROPERTY:flotilla_mpi,INTERFACE_INCLUDE_DIRECTORIES>)

# flotilla_programs(NAME ROOT MPI WORLD MPIRUN) adds the command NAME and NAME-rank below the folder ROOT, for the
# imported target MPI, with WORLD built from runtime/mpi. Only the ranks load MPI or OpenCL.
function(flotilla_programs name root mpi world mpirun)
    if(NOT mpirun)
        set(mpirun "")
    endif()
    add_executable(${name} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/built_with.cpp)
    target_link_libraries(${name} PRIVATE flotilla_main)
    target_include_directories(${name} SYSTEM PRIVATE $<TARGET_PROPERTY:${mpi},INTERFACE_INCLUDE_DIRECTORIES>)
    target_compile_definitions(${name} PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX FLOTILLA_MPIRUN="${mpirun}")
    set_target_properties(${name} PROPERTIES OUTPUT_NAME flotilla RUNTIME_OUTPUT_DIRECTORY ${root}/bin)

    add_executable(${name}-rank $<TARGET_OBJECTS:flotilla_rank_main>)
    target_link_libraries(${name}-rank PRIVATE flotilla_rank ${world})
    set_target_properties(${name}-rank PROPERTIES
        OUTPUT_NAME flotilla-rank
        RUNTIME_OUTPUT_DIRECTORY ${root}/${FLOTILLA_PRIVATE_DIR}
        INSTALL_RPATH_USE_LINK_PATH ON)
    add_dependencies(${name} ${name}-rank flotilla_helpers)
endfunction()

flotilla_programs(flotilla ${PROJECT_BINARY_DIR} MPI::MPI_C flotilla_mpi "${FLOTILLA_MPIRUN}")

install(TARGETS flotilla DESTINATION bin)
install(TARGETS flotilla-rank DESTINATION ${FLOTILLA_PRIVATE_DIR})
