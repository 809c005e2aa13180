"""Runs other people's ROCm programs on the virtual GPU, in a Debian unstable root."""
