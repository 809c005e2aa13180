find_package(nlohmann_json REQUIRED)

gfxrun_room(binary gfxrun_gpus nlohmann_json::nlohmann_json ${ZSTD_STATIC} ${ZLIB_STATIC})
