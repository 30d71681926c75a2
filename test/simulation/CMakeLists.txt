flotilla_test_program(simulation_tests flotilla_session flotilla_lowering)
set_target_properties(simulation_tests PROPERTIES FLOTILLA_OPTIMISED ON)
flotilla_in_process_test(simulation simulation_tests)
# Under sanitizers it is by far the longest, so it starts first.
set_tests_properties(simulation PROPERTIES COST 100)
