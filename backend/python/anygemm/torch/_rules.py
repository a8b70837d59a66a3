"""The table of rules. A rule computes one of PyTorch's operations from pinned steps.

A rule is written for the form that returns a new tensor. The dispatcher derives the
in-place, `out=` and foreach forms from it. Rules run with the mode switched off, so they
may use only those of PyTorch's kernels that round once or not at all.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypeVar

import torch

Function = TypeVar("Function", bound=Callable[..., Any])

HALVES = (torch.float16, torch.bfloat16)


class NotReproducibleError(RuntimeError):
    """An operation whose bits might differ between machines. The message names it."""


class Refusal(Exception):
    """A rule's reason for not taking its arguments. The dispatcher adds the name."""


class Kind(Enum):
    """How the dispatcher prepares a rule's tensors, and types its result."""

    # All are promoted to f32 or f64. Integers alone are left to PyTorch.
    POINTWISE = auto()
    # The same, except that integers alone give the default float type.
    REAL = auto()
    # f16 and bf16 are widened. The first result gets the type of the first float.
    WIDENED = auto()
    # The same, but every float result gets that type.
    WIDENED_ALL = auto()
    # The rule sees to the types itself.
    RAW = auto()


@dataclass(frozen=True)
class Rule:
    """With `takes_out`, `compute` can write its result into an `out` of its own type."""

    compute: Callable[..., Any]
    kind: Kind
    takes_out: bool


RULES: dict[str, Rule] = {}


def rule(
    names: str, kind: Kind = Kind.WIDENED, *, takes_out: bool = False
) -> Callable[[Function], Function]:
    """Registers a function for aten operations, each as `name` or `name.overload`."""

    def register(compute: Function) -> Function:
        RULES.update(dict.fromkeys(names.split(), Rule(compute, kind, takes_out)))
        return compute

    return register


def require(condition: bool, fault: str) -> None:
    """Rejects bad arguments as the kernel that a rule replaces would."""
    if not condition:
        raise RuntimeError(fault)


def working_type(dtype: torch.dtype) -> torch.dtype:
    """The type in which results of a float type are computed."""
    if dtype not in (torch.float32, torch.float64, *HALVES):
        raise Refusal(f"it has no definition for {dtype}")
    return torch.float32 if dtype in HALVES else dtype
