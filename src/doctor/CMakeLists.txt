find_library(RE2_STATIC libre2.a REQUIRED)
gfxrun_room(doctor gfxrun_binary ${RE2_STATIC})
