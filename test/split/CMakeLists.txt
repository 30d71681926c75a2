flotilla_test_program(split-tests flotilla_app)
flotilla_run_test(split OPTIONS -n 3 COMMAND split-tests [launches])
flotilla_run_test(split-checked OPTIONS -n 3 --network-only --check-access COMMAND split-tests random*)
flotilla_run_test(split-unanalysed OPTIONS -n 3
    COMMAND env FLOTILLA_ANALYSIS=0 $<TARGET_FILE:split-tests> random*,linked*,linear*,each*,what*)

flotilla_needs_analyser(split)
