find_package(Catch2 REQUIRED)

# "catch.hpp" and a main function, for both Catch2 2 and 3.
add_library(flotilla_catch STATIC support/catch_main.cpp)
target_include_directories(flotilla_catch PUBLIC support)
target_compile_definitions(flotilla_catch PUBLIC FLOTILLA_CATCH_MAJOR=${Catch2_VERSION_MAJOR})
target_compile_options(flotilla_catch PUBLIC -O0)
target_link_libraries(flotilla_catch PUBLIC Catch2::Catch2)

# flotilla_test_program(NAME [library...]) builds every source file of the current folder into one Catch2 program.
function(flotilla_test_program name)
    file(GLOB sources CONFIGURE_DEPENDS *.cpp)
    add_executable(${name} ${sources})
    target_link_libraries(${name} PRIVATE flotilla_catch ${ARGN})
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
    cmake_path(GET suite PARENT_PATH folder)
    add_subdirectory(${folder})
endforeach()
