"""DINOv2 (Oquab et al.) as a dense similarity and as a baseline. Nothing is loaded until one of them is named."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

import patchbench
from patchbench.arrays import Floats

MODEL = "facebook/dinov2-small"
_EXTRA = dict.fromkeys(["torch", "transformers"], "patchbench[dinov2]")


@dataclass(frozen=True)
class Pretrained:
    model: str = MODEL
    """A name on the Hugging Face hub, or a folder."""

    def __post_init__(self) -> None:
        from patchbench_plugins.dinov2._network import network

        network(self.model)  # Now, before any clock starts.


@patchbench.similarity(colour=True, requires=_EXTRA)
@dataclass(frozen=True)
class Dinov2(Pretrained):
    """Correlation of DINOv2's patch tokens, one to every `stride` pixels."""

    stride: Annotated[int, Field(ge=2)] = 8

    def encode(self, image: Floats) -> Floats:
        from patchbench_plugins.dinov2._network import tokens

        rows, columns = (side // self.stride for side in image.shape[:2])
        _, patches = tokens(self.model, image[: rows * self.stride, : columns * self.stride], rows, columns)
        return np.asarray(patches / np.linalg.norm(patches, axis=2, keepdims=True))


@patchbench.baseline(tasks=("car-identification", "fragment-classification"), colour=True, requires=_EXTRA)
@dataclass(frozen=True)
class Dinov2Global(Pretrained):
    """DINOv2's class token, under a cosine or a linear probe. The image is resized to about `patches` patches."""

    patches: Annotated[PositiveInt, Field(le=4096)] = 256

    def encode(self, image: Floats) -> Floats:
        from patchbench_plugins.dinov2._network import tokens

        scale = np.sqrt(self.patches / (image.shape[0] * image.shape[1]))
        rows, columns = (max(round(side * scale), 1) for side in image.shape[:2])
        return tokens(self.model, image, rows, columns)[0]
