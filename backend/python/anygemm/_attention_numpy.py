"""Attention in f32 for the level `run` on the CPU, where the library has only its 16-bit form."""

import numpy as np

from anygemm._structs import Attention
from anygemm._types import F32, Host

# Bounds the memory for the scores, however long the sequences are.
_MOST_SCORES = 2**22


def _slope(problem: Attention, head: int) -> float:
    whole = 1 << int(problem.heads).bit_length() - 1
    steps = head + 1 if head < whole else head - whole + 0.5
    return float(2 ** (-problem.max_bias * steps / whole))


def _attend_rows(scores: Host, is_hidden: Host, sink: Host, values: Host) -> Host:
    scores[is_hidden] = -np.inf
    top = np.maximum(scores.max(-1, keepdims=True, initial=-np.inf), sink)
    top[top == -np.inf] = 0
    weights = np.exp(scores - top)
    total = weights.sum(-1, keepdims=True) + np.exp(sink - top)
    is_finite = np.isfinite(values)
    sums: Host = weights @ np.where(is_finite, values, 0)
    # A hidden value has no effect, even if it is not finite.
    if not is_finite.all():
        sums[~is_hidden @ ~is_finite] = np.nan
    sums /= np.where(total == 0, 1, total)
    return sums


def attend_with_numpy(
    problem: Attention,
    is_causal: bool,
    q: Host,
    k: Host,
    v: Host,
    mask: Host | None = None,
    sinks: Host | None = None,
) -> Host:
    """Takes f32 arrays, and returns (batch, head, query, element)."""
    p = problem
    q = np.broadcast_to(q, (p.batches, p.heads, p.queries, p.key_dim))
    k = np.broadcast_to(k, (p.batches, p.key_heads, p.keys, p.key_dim))
    v = np.broadcast_to(v, (p.batches, p.key_heads, p.keys, p.value_dim))
    if mask is not None:
        mask = np.broadcast_to(mask, (*q.shape[:3], p.keys))
    if sinks is None:
        sinks = np.full(p.heads, -np.inf, F32)
    output = np.empty((*q.shape[:3], p.value_dim), F32)

    step = max(_MOST_SCORES // max(p.keys, 1), 1)
    for first in range(0, p.queries, step):
        rows = slice(first, first + step)
        ahead = np.arange(p.keys) - (
            np.arange(p.queries)[rows, None] + p.first_position
        )
        is_far = ((ahead > 0) & is_causal) | (abs(ahead) >= (p.window or np.inf))
        for batch, head in np.ndindex(p.batches, p.heads):
            cache = batch, head // (p.heads // p.key_heads)
            with np.errstate(all="ignore"):
                scores = q[batch, head, rows] @ k[cache].T * p.scale
                if p.soft_cap:
                    scores = p.soft_cap * np.tanh(scores / p.soft_cap)
                is_hidden = is_far
                if mask is not None:
                    is_hidden = is_far | (mask[batch, head, rows] == -np.inf)
                    scores += _slope(p, head) * mask[batch, head, rows]
                elif p.max_bias:
                    scores -= _slope(p, head) * abs(ahead)
                found = _attend_rows(scores, is_hidden, sinks[head], v[cache])
            output[batch, head, rows] = found
    return output
