flotilla_test_program(program-tests flotilla_app flotilla_host flotilla_devices)
add_test(NAME program-sources COMMAND program-tests [native])
set_tests_properties(program-sources PROPERTIES ENVIRONMENT "${FLOTILLA_TEST_ENVIRONMENT}")
flotilla_run_test(programs OPTIONS -n 2 COMMAND program-tests [ranks])
foreach(word 0 No)
    flotilla_run_test(programs-distrust-${word} OPTIONS -n 2
        COMMAND env FLOTILLA_TRUST_CONST=${word} $<TARGET_FILE:program-tests> [distrust])
endforeach()
