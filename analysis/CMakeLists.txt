# Only the analyser, a program that ranks start, has Clang and LLVM in it.
set(FLOTILLA_ANALYSER "" CACHE FILEPATH "An analyser that was built elsewhere from this source, to use instead")
option(FLOTILLA_LLVM "Build the analyser, if Clang and LLVM are there" ON)

flotilla_library(flotilla_summary FOLDERS summary USES flotilla_runtime)
flotilla_library(flotilla_analysis FOLDERS client sources USES flotilla_summary ${CMAKE_DL_LIBS})
target_compile_definitions(flotilla_analysis PRIVATE
    FLOTILLA_PRIVATE_DIR="${FLOTILLA_PRIVATE_DIR}" FLOTILLA_SANITIZE="${FLOTILLA_SANITIZE}")

# What a rank needs at run time.
add_custom_target(flotilla_helpers ALL)
set(analyser ${FLOTILLA_BUILD_PRIVATE}/flotilla-analyser)
if(FLOTILLA_ANALYSER)
    configure_file(${FLOTILLA_ANALYSER} ${analyser} COPYONLY FILE_PERMISSIONS
        OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
    install(PROGRAMS ${analyser} DESTINATION ${FLOTILLA_PRIVATE_DIR})
    return()
endif()

if(FLOTILLA_LLVM)
    include(${PROJECT_SOURCE_DIR}/cmake/Llvm.cmake)
    if(NOT TARGET flotilla_llvm)
        message(WARNING "No kernel will be split: the analyser needs Clang and LLVM 15 to 22, with their headers and "
            "shared libraries. -DFLOTILLA_LLVM_CONFIG=PATH names their llvm-config, and -DFLOTILLA_LLVM=OFF does without.")
    endif()
endif()
if(NOT TARGET flotilla_llvm)
    file(REMOVE ${analyser})
    return()
endif()

flotilla_library(flotilla_versions FOLDERS versions USES flotilla_llvm)
flotilla_library(flotilla_accesses FOLDERS accesses USES flotilla_summary flotilla_versions)

flotilla_library(flotilla_frontend FOLDERS frontend USES flotilla_analysis flotilla_versions flotilla_clang)
# By default LLVM is built without type information, and then a class derived from one of its own links only without.
target_compile_options(flotilla_accesses PRIVATE -fno-rtti)
target_compile_options(flotilla_frontend PRIVATE -fno-rtti)
file(READ ${opencl_c_base} opencl_definitions)
file(CONFIGURE OUTPUT generated/opencl_definitions.inc CONTENT "R\"header(@opencl_definitions@)header\"\n" @ONLY)
target_include_directories(flotilla_frontend PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

add_executable(flotilla-analyser analyser_main.cpp)
target_link_libraries(flotilla-analyser PRIVATE flotilla_frontend flotilla_accesses)
set_target_properties(flotilla-analyser PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${FLOTILLA_BUILD_PRIVATE}
    INSTALL_RPATH_USE_LINK_PATH ON)
add_dependencies(flotilla_helpers flotilla-analyser)
install(TARGETS flotilla-analyser DESTINATION ${FLOTILLA_PRIVATE_DIR})
