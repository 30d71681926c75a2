add_executable(samplers samplers.cpp)
target_link_libraries(samplers PRIVATE flotilla_app)

flotilla_command_test(one-device test_splitting.py)
flotilla_command_test(one-device-memory test_memory.py)
flotilla_command_test(one-device-inspection test_inspection.py)
flotilla_command_test(one-device-merging test_merging.py)
flotilla_command_test(one-device-generated test_generated.py)
flotilla_command_test(one-device-images test_images.py)
flotilla_command_test(one-device-explain test_explain.py)
set_property(TEST one-device one-device-inspection one-device-memory one-device-merging one-device-generated one-device-images one-device-explain
    APPEND PROPERTY ENVIRONMENT FLOTILLA_TEST_PYTHON=${FLOTILLA_PYOPENCL_PYTHON})
flotilla_needs_analyser()
