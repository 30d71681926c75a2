flotilla_test_program(lowering-tests flotilla_lowering)
add_test(NAME extensions-lowering COMMAND lowering-tests)
