"""Checks a call by the rules of numpy.matmul, and finds the shape and dtype of its result."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from anygemm._devices import Device, DeviceChoice, get_device
from anygemm._layout import Layout, Shape
from anygemm._library import ArgumentError, ArgumentTypeError
from anygemm._options import (
    RELU,
    parse_activation,
    parse_determinism,
    parse_narrowing,
    parse_real,
    parse_threads,
)
from anygemm._types import (
    F32,
    MIXING_FLOATS,
    DType,
    check_cast,
    name_of,
    parse_dtype,
    promote,
)


class Layouts(NamedTuple):
    """The operands, in the order of anygemm_operands."""

    a: Layout
    b: Layout
    c: Layout | None
    out: Layout | None
    bias: Layout | None


class Options(NamedTuple):
    """The other arguments, as they were given."""

    alpha: Any
    beta: Any
    activation: Any
    dtype: Any
    determinism: Any
    narrowing: Any
    device: Any
    threads: Any


@dataclass(frozen=True)
class Request:
    """A valid call. A vector counts as a matrix of one row or column."""

    layouts: Layouts
    batch: Shape
    m: int
    n: int
    k: int
    shape: Shape  # Of the result, which lacks the axes that were added to vectors.
    dtype: DType
    alpha: float
    beta: float
    activation: int
    determinism: int
    narrowing: int
    threads: int
    home: Device | None  # The device that holds some of the operands.
    device: DeviceChoice

    @property
    def flops(self) -> int:
        return 2 * math.prod(self.shape) * self.k

    @property
    def has_epilogue(self) -> bool:
        _, _, c, _, bias = self.layouts
        return bool(c or bias or self.activation or self.alpha != 1)


def common_device(
    layouts: dict[str, Layout | None], device: DeviceChoice
) -> Device | None:
    """The one device that holds those of the operands that are not host arrays."""
    homes = {name: x.device for name, x in layouts.items() if x and x.device}
    if not homes:
        return None
    first, home = next(iter(homes.items()))
    if device is not None and get_device(device) is not home:
        raise ArgumentError(f"device is {device!r}, but {first} is on {home.name}")
    for name, other in homes.items():
        if other is not home:
            raise ArgumentError(
                f"{name} is on {other.name}, but {first} is on {home.name}"
            )
    return home


def broadcasts_to(shape: Shape, target: Shape) -> bool:
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(n in (1, wanted) for n, wanted in pairs)


def _shapes(layouts: Layouts) -> tuple[Shape, Shape]:
    """The shape of the batch, and that of one result."""
    a, b = layouts.a.shape, layouts.b.shape
    for name, shape in ("a", a), ("b", b):
        if not shape:
            raise ArgumentError(
                f"{name} has no axes; to scale a matrix, use * or alpha"
            )
    if a[-1] != b[-2:][0]:
        raise ArgumentError(
            f"a has the shape {a} and b has {b}: "
            f"the axes that are summed over have {a[-1]} and {b[-2:][0]} elements"
        )
    try:
        batch = np.broadcast_shapes(a[:-2], b[:-2])
    except ValueError:
        complaint = f"a has the shape {a} and b has {b}, whose batches do not broadcast"
        raise ArgumentError(complaint) from None
    core = a[-2:-1] + (b[-1:] if len(b) > 1 else ())
    if not layouts.out:
        return batch, core
    # As in NumPy, the inputs broadcast to the batches of `out` too.
    out = layouts.out.shape
    wider = out[: max(len(out) - len(core), 0)]
    if wider + core != out or not broadcasts_to(batch, wider):
        raise ArgumentError(
            f"out has the shape {out}, but the result has {batch + core}"
        )
    return wider, core


def _check_weights(layouts: Layouts) -> None:
    for name, layout in zip(Layouts._fields, layouts, strict=True):
        if layout and layout.blocks and name not in ("a", "b"):
            raise ArgumentTypeError(f"{name} is Weights, which only a or b may be")
    if layouts.a.blocks and layouts.b.blocks:
        raise ArgumentTypeError("a and b are both Weights; only one may be")
    for name, layout, axis in ("a", layouts.a, -1), ("b", layouts.b, -2):
        if layout.blocks and layout.strides[axis] != 1:
            raise ArgumentError(
                f"{name} is Weights, which are summed along their inputs only: "
                "write weights @ x, or x @ weights.T"
            )


def _result_dtype(layouts: Layouts, given: Any) -> DType:
    a, b = layouts.a, layouts.b
    if not (a.blocks or b.blocks):
        dtype = promote(a.dtype, b.dtype) if given is None else parse_dtype(given)
    else:
        name, other = ("b", b) if a.blocks else ("a", a)
        dtype = promote(other.dtype, F32) if other.dtype.kind in "biu" else other.dtype
        dtype = dtype if given is None else parse_dtype(given)
        if dtype not in MIXING_FLOATS:
            raise ArgumentTypeError(
                f"{name if given is None else 'dtype'} gives {name_of(dtype)}, but Weights "
                "take only float32, float16 and bfloat16: pass dtype=numpy.float32"
            )
    for name in "a", "b", "c", "bias":
        if layout := getattr(layouts, name):
            complaint = (
                name + " has the dtype {}, which cannot be cast to the result's {}"
            )
            check_cast(layout.dtype, dtype, complaint)
    if layouts.out:
        complaint = "the result has the dtype {}, which cannot be cast to out's {}"
        check_cast(dtype, layouts.out.dtype, complaint)
    return dtype


def _check_epilogue(request: Request) -> None:
    _, _, c, _, bias = request.layouts
    shape, kind = request.shape, request.dtype.kind
    if c and not broadcasts_to(c.shape, shape):
        raise ArgumentError(f"c has the shape {c.shape}, but the result has {shape}")
    columns = shape[len(request.batch) :][-1:] or (1,)
    if bias and bias.shape != columns:
        raise ArgumentError(f"bias has the shape {bias.shape}; it must have {columns}")
    if kind in "bO" and request.has_epilogue:
        raise ArgumentTypeError(
            f"a and b give {request.dtype}, which takes no alpha, c, bias or activation"
        )
    if request.activation and (
        kind == "c" or (kind in "iu" and request.activation != RELU)
    ):
        raise ArgumentError(
            f"activation is not defined for a result of {request.dtype}"
        )
    for name, factor in ("alpha", request.alpha), ("beta", request.beta):
        if kind in "iu" and not (factor.is_integer() and abs(factor) < 2**31):
            raise ArgumentError(f"{name} is {factor}; for integers it must fit int32")


def read_request(layouts: Layouts, options: Options) -> Request:
    _check_weights(layouts)
    batch, core = _shapes(layouts)
    a, b = layouts.a.shape, layouts.b.shape
    request = Request(
        layouts=layouts,
        batch=batch,
        m=a[-2] if len(a) > 1 else 1,
        n=b[-1] if len(b) > 1 else 1,
        k=a[-1],
        shape=batch + core,
        dtype=_result_dtype(layouts, options.dtype),
        alpha=parse_real("alpha", options.alpha),
        beta=parse_real("beta", options.beta),
        activation=parse_activation(options.activation),
        determinism=parse_determinism(options.determinism),
        narrowing=parse_narrowing(options.narrowing),
        threads=parse_threads(options.threads),
        home=common_device(layouts._asdict(), options.device),
        device=options.device,
    )
    _check_epilogue(request)
    return request
