flotilla_library(flotilla_launcher FOLDERS system input job reports map commands USES flotilla_runtime)
target_link_libraries(flotilla_launcher PRIVATE nlohmann_json::nlohmann_json)

# The command loads neither MPI nor OpenCL: only the ranks that it starts do.
add_executable(flotilla main.cpp)
target_link_libraries(flotilla PRIVATE flotilla_launcher CLI11::CLI11)
set_target_properties(flotilla PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${FLOTILLA_BUILD_BIN})

flotilla_library(flotilla_rank FOLDERS rank USES flotilla_host_rank flotilla_compute_node)
add_executable(flotilla-rank rank_main.cpp)
target_link_libraries(flotilla-rank PRIVATE flotilla_rank)
set_target_properties(flotilla-rank PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${FLOTILLA_BUILD_PRIVATE}
    INSTALL_RPATH_USE_LINK_PATH ON)

add_dependencies(flotilla flotilla-rank)

install(TARGETS flotilla DESTINATION bin)
install(TARGETS flotilla-rank DESTINATION ${FLOTILLA_PRIVATE_DIR})
