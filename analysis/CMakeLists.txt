# Only the analyser, a program that ranks start, has Clang and LLVM in it.
set(FLOTILLA_ANALYSER "" CACHE FILEPATH "An analyser that was built elsewhere from this source, to use instead")
option(FLOTILLA_LLVM "Build the analyser, if Clang and LLVM 16 are there" ON)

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
    # LLVM's own CMake package insists on every tool and static library of a distribution.
    find_program(FLOTILLA_LLVM_CONFIG NAMES llvm-config-16 llvm-config)
    if(FLOTILLA_LLVM_CONFIG)
        execute_process(COMMAND ${FLOTILLA_LLVM_CONFIG} --version --includedir --libdir OUTPUT_VARIABLE llvm_facts)
    endif()
    if(llvm_facts MATCHES "^16\\.[^\n]*\n([^\n]+)\n([^\n]+)")
        set(llvm_headers ${CMAKE_MATCH_1})
        set(llvm_libraries ${CMAKE_MATCH_2})
        find_library(FLOTILLA_LLVM_LIBRARY NAMES LLVM-16 LLVM PATHS ${llvm_libraries} NO_DEFAULT_PATH)
        find_library(FLOTILLA_CLANG_LIBRARY NAMES clang-cpp PATHS ${llvm_libraries} NO_DEFAULT_PATH)
        find_file(FLOTILLA_OPENCL_C_BASE opencl-c-base.h PATHS ${llvm_libraries}/clang/16/include NO_DEFAULT_PATH)
    endif()
endif()
if(NOT (llvm_headers AND EXISTS ${llvm_headers}/clang/AST/AST.h AND EXISTS ${llvm_headers}/llvm/IR/Module.h
        AND FLOTILLA_LLVM_LIBRARY AND FLOTILLA_CLANG_LIBRARY AND FLOTILLA_OPENCL_C_BASE))
    message(STATUS "The analyser is not built: it needs llvm-16-dev, libclang-16-dev and libclang-cpp16-dev")
    file(REMOVE ${analyser})
    return()
endif()

add_library(flotilla_llvm INTERFACE)
target_include_directories(flotilla_llvm SYSTEM INTERFACE ${llvm_headers})
target_link_libraries(flotilla_llvm INTERFACE ${FLOTILLA_LLVM_LIBRARY})

flotilla_library(flotilla_accesses FOLDERS accesses USES flotilla_summary flotilla_llvm)

flotilla_library(flotilla_frontend FOLDERS frontend USES flotilla_analysis flotilla_llvm ${FLOTILLA_CLANG_LIBRARY})
file(READ ${FLOTILLA_OPENCL_C_BASE} opencl_definitions)
file(CONFIGURE OUTPUT generated/opencl_definitions.inc CONTENT "R\"header(@opencl_definitions@)header\"\n" @ONLY)
target_include_directories(flotilla_frontend PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

add_executable(flotilla-analyser analyser_main.cpp)
target_link_libraries(flotilla-analyser PRIVATE flotilla_frontend flotilla_accesses)
set_target_properties(flotilla-analyser PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${FLOTILLA_BUILD_PRIVATE}
    INSTALL_RPATH_USE_LINK_PATH ON)
add_dependencies(flotilla_helpers flotilla-analyser)
install(TARGETS flotilla-analyser DESTINATION ${FLOTILLA_PRIVATE_DIR})
