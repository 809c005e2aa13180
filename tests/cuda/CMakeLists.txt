# The CUDA engine. Tests labelled gpu need an NVIDIA card; the others run on simulator/, or only assemble the PTX.

file(GLOB sources CONFIGURE_DEPENDS simulator/*.cpp)
add_library(simulated_cuda SHARED ${sources})
target_include_directories(simulated_cuda PRIVATE ${PROJECT_SOURCE_DIR}/tests)
set_target_properties(simulated_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
set(environment GFXRUN_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache BUILD_DIR=${PROJECT_BINARY_DIR} ENGINE=cuda)

# cuda_test(NAME WHERE COMMAND...): WHERE is `card`, or `both` to run it on the simulator too.
function(cuda_test name where)
  add_test(NAME cuda.card.${name} COMMAND ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests/instructions)
  set_tests_properties(cuda.card.${name} PROPERTIES LABELS gpu TIMEOUT 600 ENVIRONMENT "${environment}"
                                                    SKIP_REGULAR_EXPRESSION "--engine cuda needs")
  if(where STREQUAL both)
    add_test(NAME cuda.simulated.${name} COMMAND ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests/instructions)
    set_tests_properties(cuda.simulated.${name}
                         PROPERTIES TIMEOUT 600 ENVIRONMENT "${environment};LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}")
  endif()
endfunction()

function(cuda_hip_test name where target program)
  cuda_test(${name}.${target} ${where} ${GFXRUN_BUILD_BIN_DIR}/gfxrun run --gpu ${target} --gpu ${target} --engine cuda
            -- $<TARGET_FILE:${program}> ${ARGN})
endfunction()

foreach(suite cases chips matrix)
  cuda_test(${suite} both ${Python3_EXECUTABLE} -B -m unittest test_${suite})
endforeach()
cuda_test(images card ${Python3_EXECUTABLE} -B -m unittest test_images)
cuda_hip_test(textures both gfx1030 hip_textures)
cuda_test(random both ${Python3_EXECUTABLE} -B ../fuzz/fuzz.py --kind cuda --first 0 --rounds 5)
# One program of each of these rounds meets a fault of ptxas 13.0: the first four need isolatePredicatePhis(), the
# fifth that a signalling NaN is quieted, and the last two that a phi has a register of its own.
foreach(round 3001 500008 670278962 968628698 100006 32235394 743975410)
  cuda_test(round_${round} card ${Python3_EXECUTABLE} -B ../fuzz/fuzz.py --kind cuda --first ${round} --rounds 1)
endforeach()
foreach(target gfx90a gfx1030)
  cuda_hip_test(parallel both ${target} hip_cases grid lds lanes atomics progress patterns)
  cuda_hip_test(arithmetic card ${target} hip_cases integer floats libm control)
  cuda_hip_test(rocrand card ${target} hip_cases rocrand)
endforeach()
set(runtime_areas memory streams launch contention two_gpus card_faults faults.trap faults.assertion)
cuda_hip_test(tearing card gfx1030 hip_cases tearing)
cuda_hip_test(runtime card gfx90a hip_cases ${runtime_areas})
cuda_hip_test(runtime both gfx1030 hip_cases ${runtime_areas})
cuda_hip_test(unoptimised card gfx1030 hip_cases_O0 control)
cuda_hip_test(calls both gfx1030 hip_cases_O0 control.function_pointers)
foreach(target gfx942 gfx1100 gfx1201)
  cuda_hip_test(matrices both ${target} hip_cases_bare matrices)
  cuda_hip_test(kernels card ${target} hip_cases_bare integer floats control grid lds lanes atomics progress)
endforeach()
cuda_hip_test(wave64 card gfx1100 hip_cases_wave64 control grid lds lanes atomics progress)

add_test(NAME cuda.command COMMAND ${Python3_EXECUTABLE} -B -m unittest -v test_command
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(cuda.command PROPERTIES ENVIRONMENT BUILD_DIR=${PROJECT_BINARY_DIR})
