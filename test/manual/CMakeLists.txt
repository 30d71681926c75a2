flotilla_command_test(manual test_manual.py)
flotilla_needs_analyser()
