# Compiler settings, dependencies and the rule that makes a folder a target.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

# Parsing the standard library is most of a file's compile time, so a target's files are compiled in batches.
option(CMAKE_UNITY_BUILD "Compile each target's files in batches" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 12)

# The build tree has the installed layout, so that the launcher finds its parts in the same way in both.
set(FLOTILLA_PRIVATE_DIR lib/flotilla)
set(FLOTILLA_BUILD_BIN ${PROJECT_BINARY_DIR}/bin)
set(FLOTILLA_BUILD_PRIVATE ${PROJECT_BINARY_DIR}/${FLOTILLA_PRIVATE_DIR})

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers $<$<BOOL:${FLOTILLA_WERROR}>:-Werror>)
# GCC does not see that a small_vector which is copied from its inline storage fits there.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-stringop-overread>)
if(FLOTILLA_SANITIZE)
    add_compile_options(-fsanitize=${FLOTILLA_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
    add_link_options(-fsanitize=${FLOTILLA_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(OpenCL REQUIRED)
find_package(Boost REQUIRED CONFIG)
find_package(fmt REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc>=2)
include(cmake/Mpi.cmake)

# The OpenCL headers without the loader, which the ICD must not link.
add_library(flotilla_opencl_headers INTERFACE)
target_include_directories(flotilla_opencl_headers SYSTEM INTERFACE ${OpenCL_INCLUDE_DIRS})
target_include_directories(flotilla_opencl_headers INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(flotilla_opencl_headers INTERFACE CL_TARGET_OPENCL_VERSION=300)
foreach(version 1_0 1_1 1_2 2_0 2_1 2_2)
    target_compile_definitions(flotilla_opencl_headers INTERFACE CL_USE_DEPRECATED_OPENCL_${version}_APIS)
endforeach()

# flotilla_library(NAME FOLDERS sub... [USES target...]) makes a static library of sub-folders of the current folder.
# Only those sub-folders go on its users' include path, so an include that goes the wrong way does not compile.
function(flotilla_library name)
    cmake_parse_arguments(arg "" "" "FOLDERS;USES" ${ARGN})
    file(RELATIVE_PATH here ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
    set(include_root ${PROJECT_BINARY_DIR}/include-roots/${name})
    file(MAKE_DIRECTORY ${include_root}/${here})
    set(sources)
    foreach(folder ${arg_FOLDERS})
        file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${folder} ${include_root}/${here}/${folder} SYMBOLIC)
        file(GLOB_RECURSE found CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/*.hpp)
        list(APPEND sources ${found})
    endforeach()
    add_library(${name} STATIC ${sources})
    set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
    target_include_directories(${name} PUBLIC ${include_root})
    target_link_libraries(${name} PUBLIC ${arg_USES})
endfunction()
