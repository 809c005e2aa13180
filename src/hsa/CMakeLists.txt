file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(gfxrun_hsa OBJECT ${sources})
target_link_libraries(gfxrun_hsa PUBLIC gfxrun_device)
# exports.map alone decides what is exported.
set_target_properties(gfxrun_hsa PROPERTIES CXX_VISIBILITY_PRESET default)

# The stand-in for ROCr. It is never unloaded, since its threads stay.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_library(hsa-runtime64 SHARED)
target_link_libraries(hsa-runtime64 PRIVATE gfxrun_hsa)
target_link_options(hsa-runtime64 PRIVATE -Wl,--version-script=${exports},-z,nodelete,-z,defs,-Bsymbolic)
set_target_properties(hsa-runtime64 PROPERTIES SUFFIX .so.1 LINK_DEPENDS ${exports})

# For programs that look past HSA. The command preloads the first, which brings in the second for rocminfo.
add_library(gfxrun-compat MODULE compat/dlopen.cpp compat/hip5_unregister.cpp compat/rocminfo_start.cpp compat/smi.cpp)
target_include_directories(gfxrun-compat PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(gfxrun-compat PRIVATE hsa-runtime64)
set_target_properties(gfxrun-compat PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
add_library(rocminfo-driver MODULE compat/rocminfo_driver.cpp)
set_target_properties(rocminfo-driver PROPERTIES PREFIX "")
foreach(library gfxrun-compat rocminfo-driver)
  target_compile_options(${library} PRIVATE -fno-exceptions)
  target_link_options(${library} PRIVATE -Wl,--exclude-libs=ALL,--as-needed)
endforeach()

set(libraries hsa-runtime64 gfxrun-compat rocminfo-driver)
set_target_properties(${libraries} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${GFXRUN_BUILD_PRIVATE_DIR})
install(TARGETS ${libraries} LIBRARY DESTINATION ${GFXRUN_PRIVATE_DIR})
add_dependencies(gfxrun-compat rocminfo-driver)
