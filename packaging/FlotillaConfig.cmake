# find_package(Flotilla) gives:
#   Flotilla::Headers   <CL/cl_ext_flotilla.h>, with OpenCL's headers and loader
#   Flotilla::flotilla  the command, for add_test
include(CMakeFindDependencyMacro)
find_dependency(OpenCL)

if(NOT TARGET Flotilla::Headers)
    get_filename_component(_flotilla_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
    add_library(Flotilla::Headers INTERFACE IMPORTED)
    set_target_properties(Flotilla::Headers PROPERTIES
        INTERFACE_INCLUDE_DIRECTORIES "${_flotilla_prefix}/include"
        INTERFACE_LINK_LIBRARIES OpenCL::OpenCL)
    add_executable(Flotilla::flotilla IMPORTED)
    set_target_properties(Flotilla::flotilla PROPERTIES IMPORTED_LOCATION "${_flotilla_prefix}/bin/flotilla")
    unset(_flotilla_prefix)
endif()
