# The C ABI, over an engine that each test scripts.
gfxrun_test(hsa gfxrun_hsa)
target_compile_definitions(hsa_test PRIVATE MODULE_PREFIX="${CMAKE_CURRENT_BINARY_DIR}/module-v")
find_program(LLD NAMES ld.lld-22 ld.lld REQUIRED)
foreach(version 4 5 6)
  add_custom_command(
    OUTPUT module-v${version}.co
    COMMAND ${CMAKE_CXX_COMPILER} --target=amdgcn-amd-amdhsa -mcpu=gfx1030 -mcode-object-version=${version} -nogpulib
            -c ${CMAKE_CURRENT_SOURCE_DIR}/module.s -o module-v${version}.o
    COMMAND ${LLD} -shared module-v${version}.o -o module-v${version}.co
    DEPENDS module.s)
  target_sources(hsa_test PRIVATE module-v${version}.co)
endforeach()

# A wheel's layout: its own unversioned copy of ROCr, which finds no GPU, beside the code that uses it.
add_library(bundled_hsa SHARED programs/bundled_hsa.cpp)
target_link_options(bundled_hsa PRIVATE -Wl,--version-script=${PROJECT_SOURCE_DIR}/src/hsa/exports.map)
set_target_properties(bundled_hsa PROPERTIES OUTPUT_NAME hsa-runtime64 CXX_VISIBILITY_PRESET default)
add_executable(bundled_user programs/bundled_user.cpp)
target_link_libraries(bundled_user PRIVATE bundled_hsa ${CMAKE_DL_LIBS})
target_link_options(bundled_user PRIVATE -Wl,--disable-new-dtags)
add_executable(smi_user programs/smi_user.cpp)
target_link_libraries(smi_user PRIVATE ${CMAKE_DL_LIBS})

# hsa_program_test(NAME EXPECTED_OUTPUT COMMAND...)
function(hsa_program_test name expected)
  add_test(NAME hsa.${name} COMMAND gfxrun run --gpu radeon7 --gpu rx6600xt,vram=2G -- ${ARGN})
  set_tests_properties(hsa.${name} PROPERTIES PASS_REGULAR_EXPRESSION ${expected} TIMEOUT 60)
endfunction()

hsa_program_test(bundled_by_rpath "agents: 3" $<TARGET_FILE:bundled_user>)
hsa_program_test(bundled_by_dlopen "agents: 3" $<TARGET_FILE:bundled_user> $<TARGET_FILE:bundled_hsa>)
hsa_program_test(smi "2 GPUs, the last with 2147483648 bytes" $<TARGET_FILE:smi_user>)
find_program(ROCMINFO rocminfo REQUIRED)
hsa_program_test(rocminfo "gfx906:sramecc.:xnack-.*gfx1032.*Done" ${ROCMINFO})

find_library(ROCR hsa-runtime64 REQUIRED)
add_test(NAME hsa.exports COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_exports.sh $<TARGET_FILE:hsa-runtime64> ${ROCR})
