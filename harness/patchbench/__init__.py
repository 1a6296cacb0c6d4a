"""Compare similarity measures, selection criteria and classifiers for patch-based vision.

The public names are listed in ``__init__.pyi`` and imported on first use, which keeps start-up short.
Packages add estimators, such as ``patchbench.PatchIdentifier``, through the entry points ``patchbench.estimators``.
"""

import lazy_loader

_public, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name[:1].isupper() and name not in __all__:
        from importlib.metadata import entry_points

        for entry in entry_points(group="patchbench.estimators", name=name):
            return entry.load()
    return _public(name)
