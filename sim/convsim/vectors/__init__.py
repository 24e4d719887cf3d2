"""Test vectors: making them, storing them, and judging what a device returns."""

import lazy_loader

# The names are listed in __init__.pyi. A simulator process needs only `case`, and starts often.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
