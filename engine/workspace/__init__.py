"""Snapshots, private clones, path confinement and the OS sandbox."""
