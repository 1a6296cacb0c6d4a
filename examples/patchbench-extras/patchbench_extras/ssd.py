"""A similarity with a score map of its own."""

import numpy as np

import patchbench


@patchbench.similarity
class Ssd:
    """One less the root-mean-square difference of grey levels. Unlike a correlation, it heeds brightness."""

    def encode(self, image: np.ndarray) -> np.ndarray:
        return image

    def score_map(self, template: np.ndarray, window: np.ndarray) -> np.ndarray:
        import cv2

        squares = cv2.matchTemplate(window, template, cv2.TM_SQDIFF)
        return 1 - np.sqrt(np.maximum(squares, 0) / template.size)
