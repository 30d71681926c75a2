# PyOpenCL may belong to the system's Python and not to the first one on the PATH.
function(flotilla_has_pyopencl result python)
    execute_process(COMMAND ${python} -c "import pyopencl, pytest" RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
    if(failed)
        set(${result} FALSE PARENT_SCOPE)
    endif()
endfunction()
find_program(FLOTILLA_PYOPENCL_PYTHON python3 VALIDATOR flotilla_has_pyopencl)

flotilla_run_test(python OPTIONS -n 3 --device-memory 16M
    COMMAND ${FLOTILLA_PYOPENCL_PYTHON} -B -m pytest -q -p no:cacheprovider --noconftest ${CMAKE_CURRENT_SOURCE_DIR})
flotilla_run_test(example-k_means OPTIONS -n 3
    COMMAND ${FLOTILLA_PYOPENCL_PYTHON} -B ${PROJECT_SOURCE_DIR}/examples/k_means.py)
if(NOT FLOTILLA_PYOPENCL_PYTHON)
    set_tests_properties(python example-k_means PROPERTIES DISABLED ON)
endif()
