add_executable(run_programs run_programs.cpp)
target_include_directories(run_programs PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(run_programs PRIVATE hip_launcher gfxrun_support)

add_executable(fuzz_folds fuzz_folds.cpp)
target_link_libraries(fuzz_folds PRIVATE gfxrun_ir)

find_package(Python3 REQUIRED COMPONENTS Interpreter)

# fuzz_test(KIND ROUNDS): a quick run with fixed seeds. `./dev fuzz` makes a long one.
function(fuzz_test kind rounds)
  add_test(NAME fuzz.${kind} COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/fuzz.py --kind ${kind} --first 0
                                     --rounds ${rounds})
  set_tests_properties(fuzz.${kind} PROPERTIES TIMEOUT 600 ENVIRONMENT BUILD_DIR=${PROJECT_BINARY_DIR})
endfunction()
fuzz_test(folds 4)
fuzz_test(passes 6)
fuzz_test(compiled 6)
fuzz_test(hip 8)

add_test(NAME fuzz.edges COMMAND ${Python3_EXECUTABLE} -B -m unittest test_edges WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(fuzz.edges PROPERTIES ENVIRONMENT
                     "BUILD_DIR=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/instructions")
