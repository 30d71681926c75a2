# "app.hpp", the helper that the examples, the benchmarks and the end-to-end tests share.
add_library(flotilla_app INTERFACE)
target_include_directories(flotilla_app INTERFACE .)
target_link_libraries(flotilla_app INTERFACE flotilla_opencl_headers OpenCL::OpenCL Threads::Threads)

file(GLOB examples CONFIGURE_DEPENDS *.cpp)
foreach(source ${examples})
    cmake_path(GET source STEM name)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE flotilla_app)
endforeach()
