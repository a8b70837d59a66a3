"""The QR factorisation behind orthogonal initialisation: Householder's, in f64."""

import math

import torch
from torch import Tensor

from ._native import total
from ._rules import Kind, require, rule


def _reflect(block: Tensor, vector: Tensor, factor: float) -> None:
    """Multiplies the block by I - factor * vector * vector^T, in place."""
    column = vector.unsqueeze(1)
    block.sub_(column * (total(block * column, [0]) * factor))


def _factor(a: Tensor, columns: int) -> tuple[Tensor, Tensor]:
    """The first columns of Q, and R. The signs are LAPACK's."""
    r = a.to(torch.float64, memory_format=torch.contiguous_format, copy=True)
    reflections = []
    for j in range(min(a.shape)):
        head, below = float(r[j, j]), r[j + 1 :, j]
        squares = float(total(below, [0], below))
        if squares == 0:
            continue
        diagonal = -math.copysign(math.sqrt(head * head + squares), head)
        vector = torch.cat([r.new_ones(1), below / (head - diagonal)])
        factor = (diagonal - head) / diagonal
        _reflect(r[j:, j + 1 :], vector, factor)
        r[j, j] = diagonal
        reflections.append((j, vector, factor))
    q = torch.eye(len(a), columns, dtype=torch.float64)
    for j, vector, factor in reversed(reflections):
        _reflect(q[j:, j:], vector, factor)
    return q, r.triu()


@rule("linalg_qr", Kind.WIDENED_ALL)
def _qr(a: Tensor, mode: str = "reduced") -> tuple[Tensor, Tensor]:
    require(a.dim() >= 2, "qr needs a matrix")
    require(mode in ("reduced", "complete", "r"), f"qr has no mode '{mode}'")
    *stack, m, n = a.shape
    inner = m if mode == "complete" else min(m, n)
    count = math.prod(stack)
    q, r = a.new_empty(count, m, inner), a.new_empty(count, inner, n)
    for index, matrix in enumerate(a.reshape(count, m, n)):
        q[index], upper = _factor(matrix, inner)
        r[index] = upper[:inner]
    q = a.new_empty(0) if mode == "r" else q.view(*stack, m, inner)
    return q, r.view(*stack, inner, n)
