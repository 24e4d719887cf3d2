"""Real networks: ONNX import, lowering, quantisation, preprocessing and execution."""

import lazy_loader

from convsim.support.errors import require_extra

require_extra("network", "onnx", "onnxruntime", "PIL")

# The public names are listed in __init__.pyi. A plain run does without onnx.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
