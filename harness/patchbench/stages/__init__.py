"""What a task builds its graph from."""

from patchbench.stages.clock import Stopwatch
from patchbench.stages.graph import Stage, inline, keyed, later, stage
from patchbench.stages.pictures import ImageStages, PictureStages
from patchbench.stages.seeds import generator, seed_of_split

__all__ = [
    "ImageStages",
    "PictureStages",
    "Stage",
    "Stopwatch",
    "generator",
    "inline",
    "keyed",
    "later",
    "seed_of_split",
    "stage",
]
