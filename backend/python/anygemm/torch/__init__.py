"""Makes PyTorch code on CPU tensors give the same bits on every machine.

docs/pytorch.md lists what is covered, and defines each result.
"""

from ._mode import make_reproducible, reproducible
from ._rules import NotReproducibleError

__all__ = ["NotReproducibleError", "make_reproducible", "reproducible"]
