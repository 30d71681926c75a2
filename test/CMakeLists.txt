find_package(Catch2 REQUIRED)

# "catch.hpp" and a main function, for both Catch2 2 and 3.
add_library(flotilla_catch STATIC support/catch_main.cpp)
target_include_directories(flotilla_catch PUBLIC support)
target_compile_definitions(flotilla_catch PUBLIC FLOTILLA_CATCH_MAJOR=${Catch2_VERSION_MAJOR})
# A test takes longer to optimise than to run, unless it has the property FLOTILLA_OPTIMISED.
target_compile_options(flotilla_catch PUBLIC $<IF:$<AND:$<CONFIG:Release>,$<BOOL:$<TARGET_PROPERTY:FLOTILLA_OPTIMISED>>>,-O1,-O0>)
target_link_libraries(flotilla_catch PUBLIC Catch2::Catch2)

# flotilla_test_program(NAME [library...]) builds every source file of the current folder into one Catch2 program.
function(flotilla_test_program name)
    file(GLOB sources CONFIGURE_DEPENDS *.cpp)
    add_executable(${name} ${sources})
    target_link_libraries(${name} PRIVATE flotilla_catch ${ARGN})
endfunction()

# flotilla_in_process_test(NAME PROGRAM) adds a test that needs no rank and no driver. CI runs those under sanitizers too.
add_custom_target(in-process-tests)
function(flotilla_in_process_test name program)
    add_test(NAME ${name} COMMAND ${program})
    set_tests_properties(${name} PROPERTIES LABELS in-process)
    add_dependencies(in-process-tests ${program})
endfunction()

# What every test that starts ranks has in its environment. Compiled kernels stay in the build tree.
set(FLOTILLA_TEST_ENVIRONMENT
    POCL_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache/pocl
    CUDA_CACHE_PATH=${PROJECT_BINARY_DIR}/kernel-cache/cuda
    XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/kernel-cache)

# flotilla_run_test(NAME OPTIONS option... COMMAND program argument...) adds the test
# `flotilla run option... -- program argument...`. The program may be a target's name.
function(flotilla_run_test name)
    cmake_parse_arguments(arg "" "" "OPTIONS;COMMAND" ${ARGN})
    list(POP_FRONT arg_COMMAND program)
    if(TARGET ${program})
        set(program $<TARGET_FILE:${program}>)
    endif()
    add_test(NAME ${name} COMMAND ${FLOTILLA_BUILD_BIN}/flotilla run ${arg_OPTIONS} -- ${program} ${arg_COMMAND})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "${FLOTILLA_TEST_ENVIRONMENT}" TIMEOUT 300)
endfunction()

# flotilla_command_test(NAME FILE) adds a pytest file that drives the `flotilla` command; see conftest.py.
find_program(FLOTILLA_PYTEST NAMES pytest-3 pytest)
set(FLOTILLA_TESTED_BUILD ${PROJECT_BINARY_DIR})
function(flotilla_command_test name file)
    add_test(NAME ${name} COMMAND ${FLOTILLA_PYTEST} -q -rs -p no:cacheprovider --rootdir ${PROJECT_SOURCE_DIR}/test
        --confcutdir ${PROJECT_SOURCE_DIR}/test ${CMAKE_CURRENT_SOURCE_DIR}/${file})
    set(variables FLOTILLA_BUILD=${FLOTILLA_TESTED_BUILD} FLOTILLA_TEST_MPIRUN=${FLOTILLA_MPIRUN} PYTHONDONTWRITEBYTECODE=1)
    set_tests_properties(${name} PROPERTIES TIMEOUT 600 SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in "
        ENVIRONMENT "${FLOTILLA_TEST_ENVIRONMENT};${variables}")
endfunction()

# flotilla_needs_analyser([TEST...]) has CTest list these, or all of the folder's so far, as disabled in a build that has none.
function(flotilla_needs_analyser)
    if(NOT ARGN)
        get_directory_property(ARGN TESTS)
    endif()
    if(NOT TARGET flotilla-analyser AND NOT FLOTILLA_ANALYSER)
        set_tests_properties(${ARGN} PROPERTIES DISABLED ON)
    endif()
endfunction()

# PyOpenCL may belong to the system's Python and not to the first one on the PATH.
string(REPLACE ":" ";" folders "$ENV{PATH}")
foreach(folder IN LISTS folders)
    if(NOT FLOTILLA_PYOPENCL_PYTHON AND EXISTS ${folder}/python3)
        execute_process(COMMAND ${folder}/python3 -c "import pyopencl, pytest" RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
        if(NOT failed)
            set(FLOTILLA_PYOPENCL_PYTHON ${folder}/python3 CACHE FILEPATH "A Python with PyOpenCL and pytest" FORCE)
        endif()
    endif()
endforeach()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
    cmake_path(GET suite PARENT_PATH folder)
    add_subdirectory(${folder})
endforeach()
