add_subdirectory(lowering)

flotilla_test_program(extension-tests flotilla_app)

# The public header, as a strict C99 compiler sees it.
add_library(extension-header OBJECT header.c)
set_target_properties(extension-header PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(extension-header PRIVATE -pedantic-errors)
target_link_libraries(extension-header PRIVATE flotilla_opencl_headers)
target_link_libraries(extension-tests PRIVATE extension-header)

flotilla_run_test(extensions OPTIONS -n 3 COMMAND extension-tests ~[pointers]~[host]~[.])
flotilla_run_test(pointers OPTIONS -n 3 --device-type cpu COMMAND extension-tests [pointers])
flotilla_run_test(host-memory OPTIONS -n 2 --device-type cpu COMMAND extension-tests [host],[many])
flotilla_run_test(host-memory-network OPTIONS -n 2 --device-type cpu --network-only COMMAND extension-tests [host])
flotilla_run_test(host-memory-one-device OPTIONS -n 2 --device-type cpu --one-device --split always
    COMMAND extension-tests [host])
flotilla_run_test(extensions-network OPTIONS -n 3 --network-only COMMAND extension-tests [collectives],[shared])
flotilla_run_test(extensions-capped OPTIONS -n 2 --device-memory 4M COMMAND extension-tests [capped],[unshared])
flotilla_run_test(extensions-checked OPTIONS -n 2 --check-access COMMAND extension-tests [checked])
# Through its driver, a CPU device picks its own addresses, as a GPU does.
flotilla_run_test(pointers-unadvertised OPTIONS -n 2 -x FLOTILLA_DIRECT_MEMORY=0 COMMAND extension-tests [unadvertised])
flotilla_run_test(pointers-as-arguments OPTIONS -n 2 -x FLOTILLA_DIRECT_MEMORY=0
    COMMAND env FLOTILLA_SVM=arguments $<TARGET_FILE:extension-tests> [arguments],[unmatched])
flotilla_command_test(extensions-traffic test_traffic.py)
flotilla_command_test(icd test_icd.py)

flotilla_needs_analyser(host-memory-one-device pointers-as-arguments extensions-traffic)
