gfxrun_room(support Threads::Threads ${CMAKE_DL_LIBS})
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS GFXRUN_VERSION="${PROJECT_VERSION}")
set_source_files_properties(install_paths.cpp PROPERTIES COMPILE_DEFINITIONS GFXRUN_PRIVATE_DIR="${GFXRUN_PRIVATE_DIR}")
