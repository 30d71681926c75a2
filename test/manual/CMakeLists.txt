if(TARGET flotilla-analyser OR FLOTILLA_ANALYSER)
    flotilla_command_test(manual test_manual.py)
endif()
