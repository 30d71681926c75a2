# Whatever of piglit's API tests passes on the native driver must pass on two ranks.
add_test(NAME piglit-api COMMAND ${PROJECT_SOURCE_DIR}/scripts/conformance piglit-api --timeout 120
    --flotilla ${FLOTILLA_BUILD_BIN}/flotilla --output ${CMAKE_CURRENT_BINARY_DIR}/results)
set_tests_properties(piglit-api PROPERTIES ENVIRONMENT "${FLOTILLA_TEST_ENVIRONMENT}" SKIP_RETURN_CODE 77 TIMEOUT 900)
