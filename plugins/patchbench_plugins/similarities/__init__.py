"""Ways to encode an image for matching."""
