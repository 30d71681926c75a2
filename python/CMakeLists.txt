# `flotilla run` puts this folder on PYTHONPATH.
file(GLOB module CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} flotilla/*.py flotilla/py.typed)
foreach(file ${module})
    configure_file(${file} ${FLOTILLA_BUILD_PRIVATE}/python/${file} COPYONLY)
endforeach()
install(FILES ${module} DESTINATION ${FLOTILLA_PRIVATE_DIR}/python/flotilla)
