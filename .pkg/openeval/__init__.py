"""Record agent runs once, rejudge them forever, and prove every number.

The stable API is listed in `__init__.pyi`. Each name is imported on first use, so that
`openeval --help` and judge workers start quickly.
"""

from lazy_loader import attach_stub

from openeval.core import VERSION

__getattr__, _, __all__ = attach_stub(__name__, __file__)
__version__ = VERSION


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
