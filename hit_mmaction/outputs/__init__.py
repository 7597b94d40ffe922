"""The files that `hit detect` writes for each video."""
