gfxrun_test(device gfxrun_device)
