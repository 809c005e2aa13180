gfxrun_room(gpus gfxrun_support)
