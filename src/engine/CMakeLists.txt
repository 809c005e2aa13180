gfxrun_room(engine gfxrun_support)
