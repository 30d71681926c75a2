flotilla_test_program(launcher-unit-tests flotilla_launcher)
flotilla_in_process_test(launcher-unit launcher-unit-tests)
