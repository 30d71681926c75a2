# Each example checks its own result.
flotilla_run_test(example-hello OPTIONS -n 2 COMMAND hello)
flotilla_run_test(example-heat OPTIONS -n 3 COMMAND heat 128 100 60)
flotilla_run_test(example-heat-network OPTIONS -n 3 --network-only COMMAND heat 128 100 60 none)
