# The CPU engine as a program meets it: tiers, the cache, reports, and what it leaves alone.
find_program(HIPCC hipcc REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)

add_custom_command(OUTPUT engine_guest DEPENDS guest.hip COMMENT "Building HIP program engine_guest"
                   COMMAND ${HIPCC} --offload-arch=gfx1030 -O2 -Wall -Werror ${CMAKE_CURRENT_SOURCE_DIR}/guest.hip -o engine_guest)
add_custom_target(engine_guest_program ALL DEPENDS engine_guest)

add_test(NAME engine.behaviour COMMAND ${Python3_EXECUTABLE} -B -m unittest test_engine
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(engine.behaviour PROPERTIES TIMEOUT 300
                     ENVIRONMENT "BUILD_DIR=${PROJECT_BINARY_DIR};CC=${CMAKE_C_COMPILER};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/cli")
