"""What sandboxes, executors and migrations need, and helpers that the built-ins share.

The names are listed in `unstable.pyi`. Any release may change them.
"""

from lazy_loader import attach_stub

__getattr__, __dir__, __all__ = attach_stub("openeval", __file__)
