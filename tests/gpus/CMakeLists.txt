gfxrun_test(gpus gfxrun_gpus)
