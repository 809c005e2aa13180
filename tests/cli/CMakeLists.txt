# These drive the real command, as a user does.
find_package(Python3 REQUIRED COMPONENTS Interpreter)

foreach(suite inspect run usage)
  add_test(NAME cli.${suite} COMMAND ${Python3_EXECUTABLE} -B -m unittest test_${suite}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(cli.${suite} PROPERTIES TIMEOUT 300
                                               ENVIRONMENT "BUILD_DIR=${PROJECT_BINARY_DIR};CC=${CMAKE_C_COMPILER}")
endforeach()
