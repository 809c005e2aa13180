gfxrun_room(ir gfxrun_support)
