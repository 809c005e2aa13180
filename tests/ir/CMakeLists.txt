gfxrun_test(ir gfxrun_ir gfxrun_engine)
