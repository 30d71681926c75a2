add_executable(looper looper.cpp)
target_link_libraries(looper PRIVATE flotilla_app)

flotilla_command_test(loops test_replays.py)
flotilla_command_test(forecast test_forecast.py)
flotilla_needs_analyser()
