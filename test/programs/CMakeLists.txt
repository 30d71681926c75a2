flotilla_test_program(program-tests flotilla_app flotilla_host flotilla_devices)
add_test(NAME program-sources COMMAND program-tests [native])
set_tests_properties(program-sources PROPERTIES ENVIRONMENT "${FLOTILLA_TEST_ENVIRONMENT}")
flotilla_run_test(programs OPTIONS -n 2 COMMAND program-tests [ranks])
flotilla_run_test(programs-analysed OPTIONS -n 2 COMMAND program-tests [analysed])
flotilla_run_test(programs-unanalysed OPTIONS -n 2
    COMMAND env FLOTILLA_ANALYSIS=0 $<TARGET_FILE:program-tests> [distrust])
flotilla_run_test(programs-distrust OPTIONS -n 2
    COMMAND env FLOTILLA_ANALYSIS=0 FLOTILLA_TRUST_CONST=No $<TARGET_FILE:program-tests> [distrust])
flotilla_run_test(programs-trust OPTIONS -n 2
    COMMAND env FLOTILLA_ANALYSIS=0 FLOTILLA_TRUST_CONST=1 $<TARGET_FILE:program-tests> [trust])
target_compile_definitions(program-tests PRIVATE SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/samples")

# A sanitizer's runtime must be the first library.
if(NOT FLOTILLA_SANITIZE)
    add_library(picky-driver MODULE picky/driver.cpp)
    target_link_libraries(picky-driver PRIVATE flotilla_opencl_headers OpenCL::OpenCL ${CMAKE_DL_LIBS})
    set_target_properties(picky-driver PROPERTIES CXX_VISIBILITY_PRESET default)
    flotilla_run_test(programs-picky OPTIONS -n 2 --device-type cpu -x LD_PRELOAD=$<TARGET_FILE:picky-driver>
        COMMAND env -u LD_PRELOAD $<TARGET_FILE:program-tests> [picky])
    flotilla_needs_analyser(programs-picky)
endif()

flotilla_needs_analyser(programs programs-analysed)
