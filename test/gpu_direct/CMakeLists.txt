# A sanitizer's runtime must be the first library.
if(FLOTILLA_SANITIZE)
    return()
endif()

add_library(fake-cuda SHARED fake_cuda.cpp)
target_link_libraries(fake-cuda PRIVATE flotilla_opencl_headers OpenCL::OpenCL ${CMAKE_DL_LIBS})
set_target_properties(fake-cuda PROPERTIES CXX_VISIBILITY_PRESET default OUTPUT_NAME cuda SOVERSION 1)
add_executable(shuttle shuttle.cpp)
target_link_libraries(shuttle PRIVATE flotilla_app)

flotilla_command_test(gpu-direct test_gpu_direct.py)
set(fake -n 3 --device-type cpu --gpu-direct on -x FLOTILLA_DIRECT_MEMORY=0 -x LD_PRELOAD=$<TARGET_FILE:fake-cuda>)
set(random env FLOTILLA_SVM=arguments $<TARGET_FILE:opencl-tests> [random])
flotilla_run_test(gpu-direct-random OPTIONS ${fake} --device-memory 16M COMMAND ${random})
flotilla_run_test(gpu-direct-random-network OPTIONS ${fake} --network-only COMMAND ${random})

flotilla_needs_analyser(gpu-direct-random gpu-direct-random-network)
