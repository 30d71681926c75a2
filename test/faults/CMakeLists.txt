add_executable(faults-patient patient.cpp)
target_link_libraries(faults-patient PRIVATE flotilla_app)

add_executable(faults-rogue rogue.cpp)
target_link_libraries(faults-rogue PRIVATE flotilla_runtime)

foreach(topic ranks clients)
    flotilla_command_test(faults-${topic} test_${topic}.py)
endforeach()
