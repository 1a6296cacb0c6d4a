"""What a model hands to a classifier."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from patchbench.arrays import Bools, Floats, Ints
from patchbench.errors import PluginError

READINGS = ("scores", "bits", "votes")


@dataclass(frozen=True, eq=False)
class Evidence:
    """Three readings of the same matches, each ``(samples, chosen features)``."""

    scores: Floats
    """Each feature's graded response."""
    bits: Bools
    """Whether each feature was found."""
    votes: Floats
    """Each feature's term in the paper's sum: a log-likelihood ratio, in nats."""

    @classmethod
    def from_votes(cls, votes: Floats) -> "Evidence":
        """For models whose response is the vote itself. Leading axes, such as query and gallery, are merged."""
        votes = np.asarray(votes, dtype=np.float32).reshape(-1, votes.shape[-1])
        return cls(votes, votes > 0, votes)

    @classmethod
    def join(cls, blocks: Sequence["Evidence"]) -> "Evidence":
        if all(block.scores is block.votes for block in blocks):  # One array serves as both, on disk too.
            votes = np.concatenate([block.votes for block in blocks])
            return cls(votes, np.concatenate([block.bits for block in blocks]), votes)
        return cls(*(np.concatenate([getattr(block, name) for block in blocks]) for name in READINGS))

    def take(self, rows: Ints | Bools | slice) -> "Evidence":
        return Evidence(self.scores[rows], self.bits[rows], self.votes[rows])


def checked_evidence(evidence: Evidence, samples: int) -> Evidence:
    if not isinstance(evidence, Evidence):
        raise PluginError(f"It returned {type(evidence).__name__}, not patchbench.contracts.Evidence.")
    for name in READINGS:
        values = getattr(evidence, name)
        if np.ndim(values) != 2 or len(values) != samples or not np.size(values):
            raise PluginError(f"Its {name} have the shape {np.shape(values)}, not ({samples}, features).")
        if not np.isfinite(values).all():
            raise PluginError(f"Its {name} hold NaN or infinity.")
    return evidence
