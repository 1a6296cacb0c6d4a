import cv2
import numpy as np
import pytest


def texture(rng, shape):
    smooth = cv2.GaussianBlur(rng.standard_normal(shape), (0, 0), 1.5)
    return 128 + 40 * smooth / smooth.std()


@pytest.fixture(scope="session")
def objects():
    """Makes 64×64 images of one textured object at random shifts, with the top left of its 16 px part in each.

    The part looks different in every image. With `decoy`, its first look is pasted beside the later objects.
    """

    def make(count, decoy=False, seed=0):
        rng = np.random.default_rng(seed)
        body, images, corners = texture(np.random.default_rng(99), (40, 40)), [], []
        for number in range(count):
            image, (top, left) = texture(rng, (64, 64)), rng.integers(0, 9, 2)
            image[top : top + 40, left : left + 40] = body + 0.3 * (texture(rng, (40, 40)) - 128)
            image[top + 12 : top + 28, left + 12 : left + 28] = look = texture(rng, (16, 16))
            if not number:
                first = look
            elif decoy:
                image[48:, 30:46] = first
            images.append(image.clip(0, 255).astype(np.uint8))
            corners.append((top + 12, left + 12))
        return images, np.array(corners)

    return make


@pytest.fixture(scope="session")
def clutter():
    return lambda count, seed=0: [
        texture(np.random.default_rng([seed, n, 7]), (64, 64)).clip(0, 255).astype(np.uint8)
        for n in range(count)
    ]
