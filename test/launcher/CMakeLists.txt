add_subdirectory(unit)

add_executable(launcher-workload workload.cpp)
target_link_libraries(launcher-workload PRIVATE flotilla_app)

foreach(topic run mpi signals pool map one_device scripts)
    flotilla_command_test(launcher-${topic} test_${topic}.py)
endforeach()
