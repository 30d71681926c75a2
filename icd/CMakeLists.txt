# The library that the ICD loader opens. It must live in any process, so it shows nothing but the loader's entry points
# and brings its own C++ runtime. Its threads outlive a dlclose.
add_library(flotilla_icd MODULE icd.cpp)
target_link_libraries(flotilla_icd PRIVATE flotilla_extensions)
set_target_properties(flotilla_icd PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${FLOTILLA_BUILD_PRIVATE}
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(flotilla_icd PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete LINKER:-Bsymbolic)
if(NOT FLOTILLA_SANITIZE)
    target_link_options(flotilla_icd PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL LINKER:-z,defs)
endif()

install(TARGETS flotilla_icd LIBRARY DESTINATION ${FLOTILLA_PRIVATE_DIR})
install(FILES ${PROJECT_SOURCE_DIR}/include/CL/cl_ext_flotilla.h DESTINATION include/CL)
