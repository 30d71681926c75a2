add_library(timed_simulation STATIC timed_cluster.cpp solver.cpp)
target_link_libraries(timed_simulation PUBLIC flotilla_session)
target_include_directories(timed_simulation PUBLIC ../support)

# A benchmark, and so no test. It lives here because it needs the core's own headers.
add_executable(simulated-scaling main.cpp)
target_link_libraries(simulated-scaling PRIVATE timed_simulation)
target_include_directories(simulated-scaling PRIVATE ${PROJECT_SOURCE_DIR}/benchmarks)
add_dependencies(benchmark-programs simulated-scaling)

add_executable(scaling_tests tests.cpp)
target_link_libraries(scaling_tests PRIVATE flotilla_catch timed_simulation)
flotilla_in_process_test(scaling scaling_tests)
