gfxrun_room(binary gfxrun_gpus ${ZSTD_STATIC} ${ZLIB_STATIC})
