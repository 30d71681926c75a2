flotilla_test_program(device-tests flotilla_devices)
target_include_directories(device-tests PRIVATE ${PROJECT_SOURCE_DIR})
flotilla_in_process_test(devices device-tests)
