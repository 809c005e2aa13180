file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(gfxrun_hsa OBJECT ${sources})
target_link_libraries(gfxrun_hsa PUBLIC gfxrun_device)
# exports.map alone decides what is exported.
set_target_properties(gfxrun_hsa PROPERTIES CXX_VISIBILITY_PRESET default)

# gfxrun_hsa_library(NAME FOLDER): the runtime as a stand-in for ROCr. It is never unloaded, since its threads stay.
function(gfxrun_hsa_library name folder)
  set(exports ${PROJECT_SOURCE_DIR}/src/hsa/exports.map)
  add_library(${name} SHARED ${ARGN})
  target_link_libraries(${name} PRIVATE gfxrun_hsa)
  target_link_options(${name} PRIVATE -Wl,--version-script=${exports},-z,nodelete,-z,defs,-Bsymbolic)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME hsa-runtime64 SUFFIX .so.1 LINK_DEPENDS ${exports}
                                           LIBRARY_OUTPUT_DIRECTORY ${folder})
endfunction()

if(EXISTS ${PROJECT_SOURCE_DIR}/src/engine/engine.cpp)
  gfxrun_hsa_library(hsa-runtime64 ${GFXRUN_BUILD_PRIVATE_DIR})
  install(TARGETS hsa-runtime64 LIBRARY DESTINATION ${GFXRUN_PRIVATE_DIR})
endif()
