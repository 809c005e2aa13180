# The demo, run by an installed tree that has been moved.
add_test(NAME package.demo COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run_installed_demo.sh ${PROJECT_BINARY_DIR})
set_tests_properties(package.demo PROPERTIES TIMEOUT 300)
