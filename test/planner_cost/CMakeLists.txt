# A benchmark, and so no test. It lives here because it needs the planner's own headers.
add_executable(planner-cost main.cpp)
target_link_libraries(planner-cost PRIVATE flotilla_session)
target_include_directories(planner-cost PRIVATE ../support)
