"""Leaves a request to NumPy, whose BLAS is the fastest on a CPU, and whose integers are exact."""

import math
from typing import Any

import numpy as np

from anygemm._devices import CPU
from anygemm._gemm.product import Product
from anygemm._gemm.request import Request
from anygemm._options import GELU, RELU, SILU
from anygemm._types import Host

_erfc = np.vectorize(math.erfc, otypes=[float])


def _activate(x: Host, activation: int) -> None:
    if activation == RELU:
        np.maximum(x, 0, out=x)
    elif activation == GELU:
        x *= _erfc(x * -math.sqrt(0.5)) / 2
    elif activation == SILU:
        x *= np.exp(-np.logaddexp(0, -x))


class NumpyProduct(Product):
    kernel = "numpy"

    def __init__(self, request: Request) -> None:
        super().__init__(request, CPU)
        out = request.layouts.out
        self.fills_out = bool(
            out and out.dtype == request.dtype and not request.has_epilogue
        )
        # Integers wrap, as they do on a device.
        factors = np.array([request.alpha, request.beta])
        is_exact = request.dtype.kind in "iu"
        self._alpha, self._beta = (
            factors.astype(np.int64).astype(request.dtype)
            if is_exact
            else factors.tolist()
        )

    def run(self, operands: list[Any]) -> Any:
        request = self.request
        a, b, c, out, bias = self._converted(operands)
        if out is None:
            out = np.empty(request.shape, request.dtype)
        # As in the BLAS, a factor of zero leaves its operands unread.
        if request.alpha == 0:
            out[...] = 0
        else:
            np.matmul(a, b, out=out)
            if request.alpha != 1 and request.k != 0:
                out *= self._alpha
        if c is not None and request.beta != 0:
            out += c * self._beta
        if bias is not None:
            out += bias.reshape(out.shape[-1:]) if bias.size != 1 else bias[0]
        _activate(out, request.activation)
        return out
