find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)
add_test(NAME conformance.runner COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_runner.py)
set_tests_properties(conformance.runner PROPERTIES ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/tools)
