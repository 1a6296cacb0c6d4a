"""Run folders: what a run found, in a form that outlives its data and its plugins."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
