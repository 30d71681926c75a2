file(GLOB generator CONFIGURE_DEPENDS generator/*.cpp)
add_library(flotilla_generator STATIC ${generator})
target_include_directories(flotilla_generator PUBLIC . ../support)
target_link_libraries(flotilla_generator PUBLIC flotilla_runtime)

add_executable(generated-kernels device/generated_kernels.cpp)
target_link_libraries(generated-kernels PRIVATE flotilla_generator flotilla_app)
foreach(memory ample hulls scarce)
    add_test(NAME generated-kernels-${memory}
        COMMAND ${PROJECT_SOURCE_DIR}/scripts/generated-kernels 42 -j 1 --memory ${memory} --build ${PROJECT_BINARY_DIR})
    set_tests_properties(generated-kernels-${memory} PROPERTIES ENVIRONMENT "${FLOTILLA_TEST_ENVIRONMENT}" TIMEOUT 300)
endforeach()
flotilla_needs_analyser()

if(TARGET flotilla_frontend)
    flotilla_test_program(summary-tests flotilla_generator flotilla_frontend flotilla_accesses)
    add_test(NAME summaries COMMAND summary-tests)
endif()
