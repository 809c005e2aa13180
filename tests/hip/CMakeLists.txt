# HIP programs that run on the virtual GPU through `gfxrun run`.

find_program(HIPCC hipcc REQUIRED)
find_library(HIP_RUNTIME amdhip64 REQUIRED)
find_library(HSA_RUNTIME hsa-runtime64 REQUIRED)
find_library(ROCRAND rocrand REQUIRED)

add_library(hip_harness OBJECT harness.cpp)

# hip_program(NAME SOURCES ... TARGETS ... COMPILE command...)
function(hip_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;TARGETS;COMPILE")
  list(TRANSFORM arg_TARGETS PREPEND --offload-arch=)
  add_executable(${name})
  foreach(source ${arg_SOURCES})
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}_${source}.o)
    add_custom_command(
      OUTPUT ${object}
      COMMAND ${arg_COMPILE} ${arg_TARGETS} -std=c++17 -fPIC -ffp-contract=off -Wall -Werror
              -c ${CMAKE_CURRENT_SOURCE_DIR}/${source}.hip -o ${object}
      DEPENDS ${source}.hip device.h harness.h bare/hip.h
      COMMENT "Building HIP object ${name}/${source}")
    target_sources(${name} PRIVATE ${object})
  endforeach()
  target_link_libraries(${name} PRIVATE hip_harness)
endfunction()

set(hip_targets gfx906 gfx90a gfx1030)
set(bare_targets gfx942 gfx1100 gfx1201)

hip_program(hip_cases SOURCES arithmetic callbacks control libm parallel patterns runtime TARGETS ${hip_targets} COMPILE ${HIPCC} -O2)
target_sources(hip_cases PRIVATE rocrand.cpp)
target_compile_definitions(hip_cases PRIVATE __HIP_PLATFORM_AMD__)
target_link_libraries(hip_cases PRIVATE ${HIP_RUNTIME} ${ROCRAND})

hip_program(hip_textures SOURCES textures TARGETS gfx906 gfx1030 COMPILE ${HIPCC} -O2)
target_link_libraries(hip_textures PRIVATE ${HIP_RUNTIME})

hip_program(hip_cases_O0 SOURCES control TARGETS gfx906 gfx1030 COMPILE ${HIPCC} -O0)
target_link_libraries(hip_cases_O0 PRIVATE ${HIP_RUNTIME})

# Debian 12's HIP knows neither the newer targets nor wave64 on RDNA; see bare/hip.h.
set(bare_compile ${CMAKE_CXX_COMPILER} -x hip -O2 -nogpulib -nogpuinc -fno-hip-new-launch-api -DHIPTEST_BARE)
add_library(hip_launcher OBJECT bare/launcher.cpp)
target_link_libraries(hip_launcher PUBLIC ${HSA_RUNTIME})
hip_program(hip_cases_bare SOURCES arithmetic control matrices parallel TARGETS ${bare_targets} COMPILE ${bare_compile})
target_link_libraries(hip_cases_bare PRIVATE hip_launcher)
hip_program(hip_cases_wave64 SOURCES control parallel TARGETS gfx1100 COMPILE ${bare_compile} -mwavefrontsize64)
target_link_libraries(hip_cases_wave64 PRIVATE hip_launcher)

# hip_tests(NAME PROGRAM TARGETS ... AREAS ...): the tests hip.NAME.TARGET.ENGINE, each on two GPUs of that target.
function(hip_tests name program)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "TARGETS;AREAS")
  foreach(target ${arg_TARGETS})
    foreach(engine interpret jit)
      set(test hip.${name}.${target}.${engine})
      add_test(NAME ${test} COMMAND ${GFXRUN_BUILD_BIN_DIR}/gfxrun run --gpu ${target} --gpu ${target} --engine ${engine}
                                    -- $<TARGET_FILE:${program}> ${arg_AREAS})
      set_tests_properties(${test} PROPERTIES LABELS hip TIMEOUT 300 FAIL_REGULAR_EXPRESSION "stays in the interpreter"
                                              ENVIRONMENT GFXRUN_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)
    endforeach()
  endforeach()
endfunction()

function(kernel_tests program)
  hip_tests(arithmetic ${program} TARGETS ${ARGN} AREAS integer floats)
  hip_tests(control ${program} TARGETS ${ARGN} AREAS control)
  hip_tests(parallel ${program} TARGETS ${ARGN} AREAS grid lds lanes atomics progress)
endfunction()

kernel_tests(hip_cases ${hip_targets})
kernel_tests(hip_cases_bare ${bare_targets})
hip_tests(matrices hip_cases_bare TARGETS ${bare_targets} AREAS matrices)
hip_tests(wave64 hip_cases_wave64 TARGETS gfx1100 AREAS control grid lds lanes atomics progress)
hip_tests(unoptimised hip_cases_O0 TARGETS gfx906 gfx1030 AREAS control)
hip_tests(libm hip_cases TARGETS ${hip_targets} AREAS libm)
hip_tests(roots hip_cases TARGETS gfx1030 AREAS roots)
hip_tests(patterns hip_cases TARGETS ${hip_targets} AREAS patterns tearing order callbacks)
hip_tests(runtime hip_cases TARGETS ${hip_targets} AREAS memory streams launch two_gpus)
hip_tests(textures hip_textures TARGETS gfx1030 AREAS textures)
add_test(NAME hip.textures.gfx906.check COMMAND ${GFXRUN_BUILD_BIN_DIR}/gfxrun check --all --gpu gfx906 --engine interpret
                                                -- $<TARGET_FILE:hip_textures>)
set_tests_properties(hip.textures.gfx906.check PROPERTIES LABELS hip TIMEOUT 300
                                                          ENVIRONMENT GFXRUN_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)
hip_tests(faults hip_cases TARGETS gfx906 gfx1030 AREAS faults)
hip_tests(rocrand hip_cases TARGETS gfx906 gfx1030 AREAS rocrand)

# The same again as a processor without AVX-512 runs it, and the interpreter as the oldest do.
function(narrower_host_test isa engine)
  add_test(NAME hip.${isa}.${engine} COMMAND ${GFXRUN_BUILD_BIN_DIR}/gfxrun run --gpu gfx1030 --engine ${engine}
                                             -- $<TARGET_FILE:hip_cases> integer floats lds lanes patterns tearing)
  set_tests_properties(hip.${isa}.${engine} PROPERTIES LABELS hip TIMEOUT 300 FAIL_REGULAR_EXPRESSION "stays in the interpreter"
                       ENVIRONMENT "GFXRUN_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache;GFXRUN_HOST_ISA=${isa}")
endfunction()
narrower_host_test(avx2 jit)
narrower_host_test(avx2 interpret)
narrower_host_test(sse2 interpret)
