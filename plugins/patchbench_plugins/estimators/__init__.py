"""A cell of a run as a scikit-learn estimator over lists of images.

The search for plugins passes over this folder, so its modules may import scikit-learn at the top.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={"fragment_classifier": ["FragmentClassifier"], "patch_identifier": ["PatchIdentifier"]},
)
