"""Data sets: what a loader returns, and how the harness checks, splits and reads it."""

from patchbench.data.dataset import BACKGROUND, Box, Dataset, Sample, Split, units
from patchbench.data.keeping import keep_arrays, kept_arrays
from patchbench.data.limits import MOST_SAMPLES, MOST_UNPACKED_BYTES
from patchbench.data.opening import open_dataset
from patchbench.data.options import OPTIONS
from patchbench.data.pairs import Pairing, pair_labels, pairing
from patchbench.data.reading import read_images, working_size
from patchbench.data.sources import read_file
from patchbench.data.splits import classes, given_training, sides, split_class, split_identities
from patchbench.data.wording import counted, folded, some

__all__ = [
    "BACKGROUND",
    "MOST_SAMPLES",
    "MOST_UNPACKED_BYTES",
    "OPTIONS",
    "Box",
    "Dataset",
    "Pairing",
    "Sample",
    "Split",
    "classes",
    "counted",
    "folded",
    "given_training",
    "keep_arrays",
    "kept_arrays",
    "open_dataset",
    "pair_labels",
    "pairing",
    "read_file",
    "read_images",
    "sides",
    "some",
    "split_class",
    "split_identities",
    "units",
    "working_size",
]
