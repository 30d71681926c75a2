flotilla_test_program(simulation_tests flotilla_session flotilla_lowering)
target_compile_options(simulation_tests PRIVATE $<$<CONFIG:Release>:-O1>)
add_test(NAME simulation COMMAND simulation_tests)
