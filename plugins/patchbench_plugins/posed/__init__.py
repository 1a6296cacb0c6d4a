"""The ingredients of the strongest classification pipeline: ``contours``, ``posed`` and ``kernel-ridge``."""
