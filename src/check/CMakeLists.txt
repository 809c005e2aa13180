gfxrun_room(check gfxrun_ir gfxrun_support)
