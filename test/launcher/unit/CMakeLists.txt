flotilla_test_program(launcher-unit-tests flotilla_launcher)
add_test(NAME launcher-unit COMMAND launcher-unit-tests)
