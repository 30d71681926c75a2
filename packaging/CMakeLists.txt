# What an installation has besides the programs, and the Debian package.
include(CMakePackageConfigHelpers)

configure_file(flotilla.1.in flotilla.1 @ONLY)
configure_file(flotilla.pc.in flotilla.pc @ONLY)
configure_file(modulefile.in modulefile @ONLY)
write_basic_package_version_file(FlotillaConfigVersion.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)

install(FILES ${CMAKE_CURRENT_BINARY_DIR}/flotilla.1 DESTINATION share/man/man1)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/flotilla.pc DESTINATION share/pkgconfig)
install(FILES FlotillaConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/FlotillaConfigVersion.cmake
    DESTINATION share/cmake/Flotilla)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/modulefile DESTINATION share/modulefiles/flotilla RENAME ${PROJECT_VERSION})
# Something to try an installation with, where there is no checkout.
install(PROGRAMS $<TARGET_FILE:lattice_boltzmann> DESTINATION bin RENAME flotilla-example)
install(FILES flotilla.bash DESTINATION share/bash-completion/completions RENAME flotilla)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION share/doc/flotilla RENAME copyright)
install(FILES ${PROJECT_SOURCE_DIR}/CHANGELOG.md DESTINATION share/doc/flotilla)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ ${PROJECT_SOURCE_DIR}/examples/slurm DESTINATION share/doc/flotilla)

add_custom_target(installed-parts)
add_dependencies(installed-parts flotilla flotilla_icd lattice_boltzmann)

# Only the package registers the ICD with the system's loader, and the module with its Python:
# `cmake --install` writes nothing outside its prefix.
set(CPACK_PACKAGING_INSTALL_PREFIX /usr)
file(GENERATE OUTPUT flotilla.icd CONTENT "${CPACK_PACKAGING_INSTALL_PREFIX}/${FLOTILLA_PRIVATE_DIR}/libflotilla_icd.so\n")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/flotilla.icd DESTINATION /etc/OpenCL/vendors COMPONENT system EXCLUDE_FROM_ALL)
file(GENERATE OUTPUT flotilla.pth CONTENT "${CPACK_PACKAGING_INSTALL_PREFIX}/${FLOTILLA_PRIVATE_DIR}/python\n")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/flotilla.pth DESTINATION lib/python3/dist-packages COMPONENT system EXCLUDE_FROM_ALL)
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};Flotilla;ALL;/;${PROJECT_BINARY_DIR};Flotilla;system;/")

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Flotilla project")
set(CPACK_PACKAGE_DESCRIPTION "An unmodified OpenCL program sees the devices of many machines as one platform.
Flotilla moves buffers between the machines over MPI as the program needs them.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
if(FLOTILLA_MPIRUN MATCHES "mpich$")
    set(CPACK_DEBIAN_PACKAGE_DEPENDS mpich)
else()
    set(CPACK_DEBIAN_PACKAGE_DEPENDS openmpi-bin)
endif()
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "pocl-opencl-icd | opencl-icd")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "opencl-headers, python3-pyopencl")
include(CPack)
