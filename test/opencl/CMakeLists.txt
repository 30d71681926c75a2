flotilla_test_program(opencl-tests flotilla_app)
flotilla_run_test(opencl OPTIONS -n 3 COMMAND opencl-tests)
flotilla_run_test(opencl-network OPTIONS -n 3 --network-only COMMAND opencl-tests)
