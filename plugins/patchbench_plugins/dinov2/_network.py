"""Loading a DINOv2 model, and reading its tokens."""

from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
import transformers

from patchbench import UsageError
from patchbench.arrays import Floats

_MEAN, _DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
_TYPES = ("dinov2", "dinov2_with_registers")


@cache
def network(model: str) -> Any:
    """The model in the folder `model`, or of that name on the Hugging Face hub."""
    transformers.logging.disable_progress_bar()
    folder = Path(model).expanduser()
    source = str(folder) if folder.is_dir() else model
    try:
        kind = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False).model_type
        if kind not in _TYPES:
            raise ValueError(f"it is a {kind} model")
        loaded = transformers.AutoModel.from_pretrained(source, dtype=torch.float32, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot load DINOv2 from {model!r}, as a folder or from the hub: {error}") from None
    # The cache notices the files that Python opens, and safetensors opens its own.
    for weights in folder.glob("*.safetensors"):
        weights.open("rb").close()
    return loaded.eval()


def tokens(model: str, image: Floats, rows: int, columns: int) -> tuple[Floats, Floats]:
    """The class token, and ``(rows, columns, width)`` patch tokens, of an RGB image in [0, 1] resized to fit."""
    loaded = network(model)
    size = columns * loaded.config.patch_size, rows * loaded.config.patch_size
    resized = cv2.resize(
        image, size, interpolation=cv2.INTER_CUBIC if size[0] > image.shape[1] else cv2.INTER_AREA
    )
    pixels = torch.from_numpy((resized - _MEAN) / _DEVIATION).permute(2, 0, 1)
    with torch.inference_mode():
        states = loaded(pixel_values=pixels[None]).last_hidden_state[0].numpy()
    return states[0], states[-rows * columns :].reshape(rows, columns, -1)
