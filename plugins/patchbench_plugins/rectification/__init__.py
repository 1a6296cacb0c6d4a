"""Warping images to one canonical view (Fig. 2 of Ferencz et al.)."""
