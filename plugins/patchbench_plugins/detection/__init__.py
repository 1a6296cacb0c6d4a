"""Finding objects in whole scenes, by scanning a trained classifier over positions and scales."""
