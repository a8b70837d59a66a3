"""Chooses where and how a request runs."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from anygemm._devices import CPU, Device, device_for_host_work, get_device
from anygemm._gemm.library import DeviceProduct, HostProduct
from anygemm._gemm.numpy_product import NumpyProduct
from anygemm._gemm.product import Product
from anygemm._gemm.request import Layouts, Request
from anygemm._layout import dense_layout
from anygemm._library import UnsupportedError
from anygemm._options import BATCH, PORTABLE, RUN
from anygemm._types import F32, F64, I8, I32, MIXING_FLOATS, DType

_REAL_PARTS: dict[DType, DType] = {np.dtype("c8"): F32, np.dtype("c16"): F64}


class _ComplexProduct(Product):
    """One real GEMM: a's rows hold (re, im) pairs, and each element of b becomes a 2 x 2 block."""

    def __init__(self, request: Request, device: Device) -> None:
        super().__init__(request, device)
        batch, m, n, k = request.batch, request.m, request.n, request.k
        a, b, c, _, _ = request.layouts
        self._real = real = _REAL_PARTS[request.dtype]
        self._shapes = (*a.shape[:-2], m, k), (*b.shape[:-2], k, n), (*batch, m, n)
        shape = (*batch, m, 2 * n)
        layouts = Layouts(
            a=dense_layout(real, (*a.shape[:-2], m, 2 * k)),
            b=dense_layout(real, (*b.shape[:-2], 2 * k, 2 * n)),
            c=dense_layout(real, shape) if c else None,
            out=None,
            bias=None,
        )
        doubled = replace(
            request, layouts=layouts, n=2 * n, k=2 * k, shape=shape, dtype=real
        )
        self._product = HostProduct(doubled, device)
        self.kernel = self._product.kernel

    def run(self, operands: list[Any]) -> Any:
        request = self.request
        a, b, c, _, bias = self._converted(operands)
        a = np.ascontiguousarray(a).reshape(self._shapes[0]).view(self._real)
        b = b.reshape(self._shapes[1])
        blocks = np.empty((*b.shape[:-1], 2, request.n, 2), self._real)
        blocks[..., 0, :, 0] = blocks[..., 1, :, 1] = b.real
        blocks[..., 0, :, 1], blocks[..., 1, :, 0] = b.imag, -b.imag
        if c is not None:
            c = np.ascontiguousarray(np.broadcast_to(c, request.shape)).view(self._real)
        result = self._product.run([a, blocks, c, None, None])
        result = result.view(request.dtype).reshape(request.shape)
        if bias is not None:
            result += bias if bias.size != 1 else bias[0]
        return result


def _device_for(request: Request, real: DType) -> Device:
    if request.home:
        return request.home
    # Most GPUs have a small fraction of their speed in f64, and some none.
    if real == F64 and request.device is None and request.determinism != BATCH:
        return CPU
    a, b, c, _, _ = request.layouts
    elements = a.size + b.size + math.prod(request.shape) * (2 if c else 1)
    moved_bytes = elements * request.dtype.itemsize
    flops = request.flops * (1 if real == request.dtype else 4)
    return device_for_host_work(request.device, request.determinism, flops, moved_bytes)


def _without_a_kernel(request: Request) -> Product:
    dtype = request.dtype
    if request.home not in (None, CPU):
        raise UnsupportedError(
            f"the result has the dtype {dtype}, which a device cannot compute; "
            "for int8 inputs, pass dtype=numpy.int32"
        )
    if request.determinism != RUN and dtype.kind not in "biu":
        raise UnsupportedError(f'determinism must be "run" for a result of {dtype}')
    if request.device is not None:
        get_device(request.device)
    return NumpyProduct(request)


def choose_product(request: Request) -> Product:
    a, b, dtype = request.layouts.a, request.layouts.b, request.dtype
    real = _REAL_PARTS.get(dtype, dtype)
    is_int8 = dtype == I32 and a.dtype == b.dtype == I8
    is_complex = real != dtype
    if not (real in (*MIXING_FLOATS, F64) or is_int8) or (
        is_complex and request.home not in (None, CPU)
    ):
        return _without_a_kernel(request)
    if real == F64 and request.determinism == PORTABLE:
        raise UnsupportedError(
            f'determinism is "portable", which has no form for {dtype}; '
            f"pass dtype=numpy.{'complex64' if is_complex else 'float32'} to round the inputs"
        )

    device = _device_for(request, real)
    if device is CPU and real == F64:
        return _without_a_kernel(request)
    is_plain = not (a.blocks or b.blocks or request.activation)
    if device is CPU and real == F32 and request.determinism == RUN and is_plain:
        return NumpyProduct(request)
    if is_complex:
        return _ComplexProduct(request, device)
    if request.home in (None, CPU):
        return HostProduct(request, device)
    return DeviceProduct(request, device)
