file(GLOB generator CONFIGURE_DEPENDS generator/*.cpp)
add_library(flotilla_generator STATIC ${generator})
target_include_directories(flotilla_generator PUBLIC . ../support)
target_link_libraries(flotilla_generator PUBLIC flotilla_runtime)

add_executable(generated-kernels device/generated_kernels.cpp)
target_link_libraries(generated-kernels PRIVATE flotilla_generator flotilla_app)
flotilla_run_test(generated-kernels OPTIONS -n 2 COMMAND generated-kernels 1 19)

if(TARGET flotilla_frontend)
    flotilla_test_program(summary-tests flotilla_generator flotilla_frontend flotilla_accesses)
    add_test(NAME summaries COMMAND summary-tests)
endif()
