gfxrun_test(support gfxrun_support)
