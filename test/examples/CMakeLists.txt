# Each example checks its own result.
flotilla_run_test(example-hello OPTIONS -n 2 COMMAND hello)
flotilla_run_test(example-heat OPTIONS -n 3 COMMAND heat 128 100 60)
flotilla_run_test(example-heat-network OPTIONS -n 3 --network-only COMMAND heat 128 100 60 none)
flotilla_run_test(example-conjugate_gradients OPTIONS -n 3 COMMAND conjugate_gradients 64)
flotilla_run_test(example-tiled_filter OPTIONS -n 1 --device-memory 2M COMMAND tiled_filter 5)
flotilla_run_test(example-fft OPTIONS -n 3 COMMAND fft 128)
