add_executable(castaway castaway.cpp)
target_include_directories(castaway PRIVATE ../support)
target_link_libraries(castaway PRIVATE flotilla_app)

flotilla_command_test(survival test_survival.py)
flotilla_needs_analyser()
