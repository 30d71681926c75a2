flotilla_test_program(opencl-tests flotilla_app)
# Only for the headers of Dice: these tests are an ordinary application.
target_include_directories(opencl-tests PRIVATE ${PROJECT_SOURCE_DIR})
flotilla_run_test(opencl OPTIONS -n 3 COMMAND opencl-tests)
flotilla_run_test(opencl-network OPTIONS -n 3 --network-only COMMAND opencl-tests)

# A CPU device's bytes go through its driver, as a GPU's do, and the random programs' buffers do not all fit.
flotilla_run_test(opencl-evicting OPTIONS -n 3 --device-memory 16M -x FLOTILLA_DIRECT_MEMORY=0
    COMMAND env FLOTILLA_SVM=arguments $<TARGET_FILE:opencl-tests>)
flotilla_run_test(opencl-evicting-pointers OPTIONS -n 2 --device-type cpu --device-memory 10M COMMAND opencl-tests [random])
flotilla_run_test(opencl-one-device-pointers OPTIONS -n 3 --device-type cpu --one-device --split always
    COMMAND opencl-tests [random])
flotilla_needs_analyser(opencl-evicting opencl-one-device-pointers)

# Where there is a GPU, also in a context that mixes it with the CPU.
find_program(FLOTILLA_GPU_TOOL NAMES nvidia-smi rocm-smi)
if(FLOTILLA_GPU_TOOL)
    flotilla_run_test(opencl-mixed OPTIONS -n 4 --device-type all COMMAND opencl-tests)
endif()
