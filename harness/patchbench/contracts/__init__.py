"""What each kind of plugin is given and must return, and the calls that hold it to that."""

from patchbench.contracts.classification import (
    ClassificationBaseline,
    ClassificationModel,
    ScanningBaseline,
    ScanningModel,
    Training,
)
from patchbench.contracts.deciding import Decider, answer_cell, best_threshold, checked_scores
from patchbench.contracts.evidence import Evidence, checked_evidence
from patchbench.contracts.identification import (
    BiPatches,
    IdentificationBaseline,
    IdentificationModel,
    PairMatcher,
    Pairs,
    PairTable,
)
from patchbench.contracts.responses import Responses
from patchbench.contracts.selection import Information, Selection, select
from patchbench.contracts.tasks import Answer, Budget, Pipeline, Plan, Setup, Task

__all__ = [
    "Answer",
    "BiPatches",
    "Budget",
    "ClassificationBaseline",
    "ClassificationModel",
    "Decider",
    "Evidence",
    "IdentificationBaseline",
    "IdentificationModel",
    "Information",
    "PairMatcher",
    "PairTable",
    "Pairs",
    "Pipeline",
    "Plan",
    "Responses",
    "ScanningBaseline",
    "ScanningModel",
    "Selection",
    "Setup",
    "Task",
    "Training",
    "answer_cell",
    "best_threshold",
    "checked_evidence",
    "checked_scores",
    "select",
]
