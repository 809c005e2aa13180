gfxrun_room(support Threads::Threads ${CMAKE_DL_LIBS})
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS GFXRUN_VERSION="${PROJECT_VERSION}")
