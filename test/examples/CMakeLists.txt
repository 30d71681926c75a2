# Each example checks its own result.
flotilla_run_test(example-hello OPTIONS -n 2 COMMAND hello)
flotilla_run_test(example-heat OPTIONS -n 3 COMMAND heat 128 100 60)
flotilla_run_test(example-heat-network OPTIONS -n 3 --network-only COMMAND heat 128 100 60 none)
flotilla_run_test(example-conjugate_gradients OPTIONS -n 3 COMMAND conjugate_gradients 64)
flotilla_run_test(example-tiled_filter OPTIONS -n 1 --device-memory 2M COMMAND tiled_filter 5)
flotilla_run_test(example-fft OPTIONS -n 3 COMMAND fft 128)
flotilla_run_test(example-matrix_product OPTIONS -n 3 COMMAND matrix_product 112)
flotilla_run_test(example-heat_split OPTIONS -n 3 COMMAND heat_split 128 100 60 none)
flotilla_run_test(example-lattice_boltzmann OPTIONS -n 3 --one-device --device-memory 1M COMMAND lattice_boltzmann 160 20)
flotilla_run_test(example-histogram OPTIONS -n 3 --one-device --split always --network-only COMMAND histogram 2 2)

# So does each benchmark. The figures mean nothing at these sizes, and are not judged.
function(flotilla_benchmark_test name)
    add_test(NAME ${name} COMMAND ${PROJECT_SOURCE_DIR}/scripts/benchmark --build ${PROJECT_BINARY_DIR} --quick
        --patience 90 --out ${CMAKE_CURRENT_BINARY_DIR}/${name} ${ARGN})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "${FLOTILLA_TEST_ENVIRONMENT}" TIMEOUT 600)
endfunction()
flotilla_benchmark_test(benchmarks latency transfers exchange collectives efficiency shared simulated)
flotilla_benchmark_test(benchmarks-one-device by_hand survival forecast)
flotilla_command_test(benchmark-targets test_targets.py)
flotilla_command_test(benchmark-stopwatch test_stopwatch.py)

flotilla_needs_analyser(example-lattice_boltzmann example-histogram benchmarks-one-device)
