flotilla_library(flotilla_devices FOLDERS devices programs USES flotilla_analysis OpenCL::OpenCL PkgConfig::hwloc)
# A driver may bring a newer libstdc++ than the system's, as those of conda do, and then loads only if it is the first.
if(NOT FLOTILLA_SANITIZE)
    target_link_options(flotilla_devices INTERFACE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL)
endif()
flotilla_library(flotilla_compute_node FOLDERS driver gpu_direct node USES flotilla_devices flotilla_transport)

add_executable(flotilla-probe probe_main.cpp)
target_link_libraries(flotilla-probe PRIVATE flotilla_devices)
set_target_properties(flotilla-probe PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${FLOTILLA_BUILD_PRIVATE}
    INSTALL_RPATH_USE_LINK_PATH ON)
add_dependencies(flotilla_helpers flotilla-probe)
install(TARGETS flotilla-probe DESTINATION ${FLOTILLA_PRIVATE_DIR})
