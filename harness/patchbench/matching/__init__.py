"""The matching engine: where a fragment fits best in an image, under any similarity."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
