flotilla_run_test(python OPTIONS -n 3 --device-memory 16M
    COMMAND ${FLOTILLA_PYOPENCL_PYTHON} -B -m pytest -q -p no:cacheprovider --noconftest ${CMAKE_CURRENT_SOURCE_DIR})
flotilla_run_test(example-k_means OPTIONS -n 3
    COMMAND ${FLOTILLA_PYOPENCL_PYTHON} -B ${PROJECT_SOURCE_DIR}/examples/k_means.py)
if(NOT FLOTILLA_PYOPENCL_PYTHON)
    set_tests_properties(python example-k_means PROPERTIES DISABLED ON)
endif()
