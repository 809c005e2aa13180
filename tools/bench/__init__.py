"""Times gfxrun beside native peers, in the root that the conformance runner makes."""
