flotilla_test_program(transport-tests flotilla_host_rank)
add_test(NAME transport COMMAND transport-tests)
