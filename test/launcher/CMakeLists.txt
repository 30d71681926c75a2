add_subdirectory(unit)

add_executable(launcher-workload workload.cpp)
target_link_libraries(launcher-workload PRIVATE flotilla_app)

add_library(slow-finalize MODULE slow_finalize.cpp)
target_link_libraries(slow-finalize PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(slow-finalize PROPERTIES CXX_VISIBILITY_PRESET default)

foreach(topic run mpi signals pool map one_device scripts)
    flotilla_command_test(launcher-${topic} test_${topic}.py)
endforeach()

flotilla_needs_analyser(launcher-map)
