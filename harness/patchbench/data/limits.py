"""The stated limits on data. Past one, the input is refused before any work is done on it."""

MOST_PIXELS = 175_000_000
"""In one image."""

MOST_FILE_BYTES = 2**30
"""In one image file or manifest."""

MOST_SAMPLES = 2_000_000
"""Rows in a manifest, or images under a folder."""

MOST_UNPACKED_BYTES = 8 * 2**30
"""In one downloaded archive."""
