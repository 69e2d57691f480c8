"""The command line and the Python API: the Editor port over the disk."""
