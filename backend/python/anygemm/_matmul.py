"""The matrix product, for one call or planned for many."""

import copy
import functools
from collections.abc import Callable, Iterable
from typing import Any

from anygemm._array import Array, Buffer
from anygemm._devices import Device, DeviceChoice
from anygemm._gemm.choice import choose_product
from anygemm._gemm.product import Product
from anygemm._gemm.request import Layouts, Options, read_request
from anygemm._layout import Layout, Shape
from anygemm._library import ArgumentError, ArgumentTypeError
from anygemm._operands import hand_back, overlap, store, take, writable_view
from anygemm._options import Activation, Determinism
from anygemm._types import DType, name_of

_Key = tuple[Any, ...]
_OUT = 3


# With types in the key, a valid option does not vouch for an equal one, as 1 would for True.
@functools.lru_cache(maxsize=512, typed=True)
def _cached_product(layouts: _Key, *options: Any) -> Product:
    return choose_product(read_request(Layouts(*layouts), Options(*options)))


def _find_product(layouts: _Key, options: _Key) -> Product:
    try:
        product = _cached_product(layouts, *options)
    except TypeError as error:
        if isinstance(error, ArgumentTypeError):
            raise
        # An option has no hash, as a list has none. This works, or names the option.
        return _cached_product.__wrapped__(layouts, *options)
    if not product.device._fault:
        return product
    _cached_product.cache_clear()
    return _cached_product(layouts, *options)


def _take_all(a: Any, b: Any, c: Any, out: Any, bias: Any) -> tuple[list[Any], _Key]:
    a, a_layout = take(a, "a")
    b, b_layout = take(b, "b")
    c_layout = out_layout = bias_layout = None
    is_in_place = c is out
    if c is not None:
        c, c_layout = take(c, "c")
    if bias is not None:
        bias, bias_layout = take(bias, "bias")
    if out is not None:
        out, out_layout = take(out, "out")
    operands = [a, b, c, out, bias]
    layouts = [a_layout, b_layout, c_layout, out_layout, bias_layout]
    if out is not None:
        for index in (0, 1, 4) if is_in_place else (0, 1, 2, 4):
            if operands[index] is not None and overlap(operands[index], out):
                operands[index], layouts[index] = take(copy.copy(operands[index]), "")
    return operands, tuple(layouts)


def _multiply(
    find: Callable[[_Key, _Key], Product],
    options: _Key,
    a: Any,
    b: Any,
    c: Any,
    out: Any,
    bias: Any,
) -> Any:
    # A device's arrays that share no memory with `out` need no copying in or out, and
    # looking for that would double the cost of a small call.
    if (
        type(a) is type(b) is Array
        and type(a._memory) is Buffer
        and c is None
        and (bias is None or type(bias) is Array)
        and (
            out is None
            or type(out) is Array
            and out._memory is not a._memory
            and out._memory is not b._memory
            and (bias is None or out._memory is not bias._memory)
        )
    ):
        out_layout = None if out is None else out._layout
        bias_layout = None if bias is None else bias._layout
        product = find((a._layout, b._layout, None, out_layout, bias_layout), options)
        return product.run([a, b, None, out, bias])
    view = None if out is None or isinstance(out, Array) else writable_view(out)
    operands, layouts = _take_all(a, b, c, out, bias)
    product = find(layouts, options)
    taken = operands[_OUT]
    if not product.fills_out:
        operands[_OUT] = None
    result = product.run(operands)
    if out is None:
        return hand_back(result, a, b)
    if result is not taken:
        store(result, taken)
    # `take` copies an array that is not aligned, or has the other byte order.
    if view is not None and not (view.flags.aligned and view.dtype.isnative):
        view[...] = taken
    return out


def matmul(
    a: Any,
    b: Any,
    /,
    out: Any = None,
    *,
    c: Any = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    bias: Any = None,
    activation: Activation | None = None,
    dtype: Any = None,
    determinism: Determinism = "run",
    narrowing: str | Iterable[str] | None = None,
    device: DeviceChoice = None,
    threads: int = 0,
) -> Any:
    """Computes `activation(alpha * a @ b + beta * c + bias)`, by the rules of numpy.matmul.

    Args:
        a, b: Anything with DLPack or the buffer protocol, nested lists, or `Array`s. One of
            them may be `Weights`.
        out: An array to hold the result. It may overlap the inputs.
        c: An array that broadcasts to the result. It may be `out`.
        alpha, beta: Real factors. One that is zero leaves its operands unread.
        bias: A vector along the last axis of the result.
        activation: "relu", "gelu" (the exact form) or "silu".
        dtype: The dtype of the result, to which the inputs are cast. Floats of up to 32 bits
            are summed in float32.
        determinism: At "run", the same call gives the same bits on one machine. At "batch",
            an element's bits do not depend on the other rows and columns. At "portable",
            they are the same on every machine and device.
        narrowing: The types that inputs may be rounded to, so that matrix units can take
            them: any of "f16", "bf16", "f16-pairs" and, beside `Weights`, "int8".
        device: As for `get_device`. With None, host arrays go to a GPU if the product is
            large enough to gain.
        threads: The most threads for anygemm's CPU code. 0 allows one for each core.

    Returns:
        `out` if it is given, and otherwise a new array of the inputs' type.

    Raises:
        Error: A subclass of it, which is also the ValueError or TypeError that NumPy raises.
    """
    options = alpha, beta, activation, dtype, determinism, narrowing, device, threads
    return _multiply(_find_product, options, a, b, c, out, bias)


class Plan:
    """A product that is checked and compiled once, for many calls.

    It takes the arguments of `matmul`, but computes nothing: the arrays only show their
    shapes, dtypes and places. Calls may come from several threads at once.
    """

    def __init__(
        self,
        a: Any,
        b: Any,
        /,
        out: Any = None,
        *,
        c: Any = None,
        alpha: float = 1.0,
        beta: float = 1.0,
        bias: Any = None,
        activation: Activation | None = None,
        dtype: Any = None,
        determinism: Determinism = "run",
        narrowing: str | Iterable[str] | None = None,
        device: DeviceChoice = None,
        threads: int = 0,
    ) -> None:
        if isinstance(narrowing, Iterable) and not isinstance(narrowing, str):
            narrowing = tuple(narrowing)
        self._options = (
            *(alpha, beta, activation, dtype),
            *(determinism, narrowing, device, threads),
        )
        self._layouts = _take_all(a, b, c, out, bias)[1]
        self._product = _find_product(self._layouts, self._options)

    def __repr__(self) -> str:
        return f"<anygemm.Plan {self.shape} by {self.kernel} on {self.device.name}>"

    @property
    def shape(self) -> Shape:
        """The shape of the result."""
        return self._product.request.shape

    @property
    def dtype(self) -> DType:
        """The dtype of the result."""
        return self._product.request.dtype

    @property
    def device(self) -> Device:
        """Where the product runs."""
        return self._product.device

    @property
    def kernel(self) -> str:
        """The name of the kernel for device arrays, or else "streamed", "cpu" or "numpy"."""
        return self._product.kernel

    def _find(self, layouts: _Key, options: _Key) -> Product:
        if layouts == self._layouts and not self._product.device._fault:
            return self._product
        for name, planned, given in zip(Layouts._fields, self._layouts, layouts):
            if name != "out" and _describe(planned) != _describe(given):
                raise ArgumentError(
                    f"{name} is {_describe(given)}, but the plan is for {_describe(planned)}"
                )
        return _find_product(layouts, options)

    def __call__(
        self, a: Any, b: Any, /, out: Any = None, *, c: Any = None, bias: Any = None
    ) -> Any:
        """Multiplies arrays of the planned shapes and dtypes. Other strides are planned anew."""
        return _multiply(self._find, self._options, a, b, c, out, bias)


def _describe(layout: Layout | None) -> str:
    return f"{layout.shape} {name_of(layout.dtype)}" if layout else "None"
