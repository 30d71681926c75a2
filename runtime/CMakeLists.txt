flotilla_library(flotilla_runtime FOLDERS base protocol link exec
    USES flotilla_opencl_headers Boost::headers fmt::fmt-header-only Threads::Threads)
set_property(SOURCE base/version.cpp APPEND PROPERTY COMPILE_DEFINITIONS FLOTILLA_VERSION="${PROJECT_VERSION}")

# Any change to the product's sources makes another build, whose processes must not talk to this one's.
set(patterns)
foreach(folder analysis compute-node extensions host icd include launcher runtime)
    list(APPEND patterns ${PROJECT_SOURCE_DIR}/${folder}/*.[ch]pp ${PROJECT_SOURCE_DIR}/${folder}/*.h)
endforeach()
file(GLOB_RECURSE product_sources CONFIGURE_DEPENDS ${patterns})
file(GENERATE OUTPUT sources.txt CONTENT "${product_sources}")
add_custom_command(OUTPUT source_digest.hpp
    COMMAND ${CMAKE_COMMAND} -P ${PROJECT_SOURCE_DIR}/cmake/SourceDigest.cmake
    DEPENDS ${product_sources} ${CMAKE_CURRENT_BINARY_DIR}/sources.txt ${PROJECT_SOURCE_DIR}/cmake/SourceDigest.cmake)
target_sources(flotilla_runtime PRIVATE source_digest.hpp)
set_property(SOURCE base/version.cpp APPEND PROPERTY INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})

flotilla_library(flotilla_transport FOLDERS transport USES flotilla_runtime ${CMAKE_DL_LIBS})

flotilla_library(flotilla_mpi FOLDERS mpi USES flotilla_transport)
target_link_libraries(flotilla_mpi PRIVATE MPI::MPI_C)
target_compile_definitions(flotilla_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
