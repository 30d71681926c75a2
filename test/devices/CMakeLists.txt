flotilla_test_program(device-tests flotilla_devices)
add_test(NAME devices COMMAND device-tests)
