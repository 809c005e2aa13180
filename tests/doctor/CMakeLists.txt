gfxrun_test(doctor gfxrun_doctor)
target_compile_definitions(doctor_test PRIVATE DOCTOR_CASES="${CMAKE_CURRENT_SOURCE_DIR}/cases"
                                               DOCTOR_PAGE="${PROJECT_SOURCE_DIR}/docs/doctor.md")

# The same small program, built for one target at a time, fails on the real HIP runtime as users' programs do.
find_program(HIPCC hipcc REQUIRED)
set(programs)
foreach(target gfx1010 gfx1030 gfx1032)
  list(APPEND programs ${CMAKE_CURRENT_BINARY_DIR}/patient-${target})
  add_custom_command(
    OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/patient-${target}
    COMMAND ${HIPCC} -O1 --offload-arch=${target} ${CMAKE_CURRENT_SOURCE_DIR}/patient.hip -o patient-${target}
    DEPENDS patient.hip)
endforeach()
add_custom_target(doctor_patients ALL DEPENDS ${programs})

set(scenarios usage captured_program snapshot no_code override_hides_build integrated_gpu sleeping_card)
foreach(scenario ${scenarios})
  add_test(NAME doctor.live.${scenario} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/live.sh ${GFXRUN_BUILD_BIN_DIR}/gfxrun
                                                ${CMAKE_CURRENT_BINARY_DIR} ${scenario})
  set_tests_properties(doctor.live.${scenario} PROPERTIES TIMEOUT 300
                                                          ENVIRONMENT GFXRUN_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache)
endforeach()
