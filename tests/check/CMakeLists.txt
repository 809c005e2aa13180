# `gfxrun check` on HIP programs with planted faults, and on the examples of failures from the field.

set(failures ${PROJECT_SOURCE_DIR}/examples/failures)
gfxrun_hip_program(${CMAKE_CURRENT_SOURCE_DIR}/planted.hip gfx906 gfx1030)
gfxrun_hip_program(${CMAKE_CURRENT_SOURCE_DIR}/in_kernels.hip gfx90a gfx1030)
gfxrun_hip_program(${CMAKE_CURRENT_SOURCE_DIR}/in_streams.hip gfx1030)
gfxrun_hip_program(${CMAKE_CURRENT_SOURCE_DIR}/unwritten.hip gfx90a gfx1030)
gfxrun_hip_program(${failures}/model_too_large.hip gfx1030)
gfxrun_hip_program(${failures}/wrong_override.hip gfx1030)
gfxrun_hip_program(${failures}/forecast_nan.hip gfx906 gfx90a)
gfxrun_hip_program(${failures}/large_gemm.hip gfx906)

find_library(HSA_RUNTIME hsa-runtime64 REQUIRED)
add_executable(check_waits waits.cpp)
target_link_libraries(check_waits PRIVATE ${HSA_RUNTIME})

gfxrun_command_tests(planted cases command failures)
