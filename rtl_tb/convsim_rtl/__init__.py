"""Co-simulation of the core's RTL with cocotb."""

import lazy_loader

# The public names are listed in __init__.pyi. A simulator's process starts faster without them.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
