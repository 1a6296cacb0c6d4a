"""Plugins for patchbench, which finds them in every module of this package."""
