"""Programs that run inside the root, with its Python packages."""
