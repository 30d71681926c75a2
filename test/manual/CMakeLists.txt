if(has_analyser)
    flotilla_command_test(manual test_manual.py)
endif()
