add_executable(guest-program program.cpp)
target_link_libraries(guest-program PRIVATE flotilla_app)

flotilla_command_test(guest test_guest.py)
