"""Scaled dot-product attention."""

import functools
import math
from ctypes import POINTER, c_uint32, c_void_p
from typing import Any

import numpy as np

from anygemm._array import Array, Buffer, to_device
from anygemm._attention_numpy import attend_with_numpy
from anygemm._devices import CPU, Device, DeviceChoice, device_for_host_work
from anygemm._gemm.request import broadcasts_to, common_device
from anygemm._layout import Layout, Shape, dense_layout, host_address
from anygemm._library import ArgumentError, ArgumentTypeError, bind
from anygemm._operands import hand_back, take
from anygemm._options import (
    NARROWINGS,
    RUN,
    Determinism,
    parse_determinism,
    parse_integer,
    parse_real,
    parse_threads,
)
from anygemm._plans import CompiledPlan, enqueue
from anygemm._structs import Attention, Operands, Tensor
from anygemm._types import F16, F32, LIBRARY_TYPES, MIXING_FLOATS, convert, name_of

_create_plan = bind(
    "anygemm_create_device_attention_plan",
    *(c_void_p, POINTER(Attention), c_void_p, POINTER(c_void_p)),
)
_attend_cpu = bind(
    "anygemm_attend_cpu", POINTER(Attention), POINTER(Operands), c_uint32
)
_CAUSAL, _WITH_MASK, _WITH_SINKS = 1, 2, 4
_SPAN_OF = {
    "q": "a",
    "k": "b",
    "v": "c",
    "output": "d",
    "mask": "mask",
    "sinks": "sinks",
}

_Taken = dict[str, tuple[Any, Layout]]


def _four_axes(shape: Shape) -> Shape:
    return (1,) * (4 - len(shape)) + shape


def _take_inputs(given: dict[str, Any]) -> _Taken:
    taken = {}
    for name, value in given.items():
        if value is None and name in ("mask", "sinks"):
            continue
        array, layout = take(value, name)
        if name == "mask" and layout.dtype.kind == "b":
            array, layout = take(np.where(array, F16.type(0), F16.type(-np.inf)), name)
        elif (
            name in ("mask", "sinks") and not layout.device and layout.dtype.kind == "f"
        ):
            is_kept = name == "mask" and layout.dtype in MIXING_FLOATS
            with np.errstate(over="ignore"):
                array, layout = take(array if is_kept else convert(array, F32), name)
        if layout.blocks or layout.dtype not in (
            (F32,) if name == "sinks" else MIXING_FLOATS
        ):
            kind = "Weights" if layout.blocks else name_of(layout.dtype)
            raise ArgumentTypeError(f"{name} is {kind}; convert it to float32")
        taken[name] = array, layout
    return taken


def _sizes(taken: _Taken) -> dict[str, int]:
    shapes = {name: layout.shape for name, (_, layout) in taken.items()}
    for name in "q", "k", "v":
        if not 2 <= len(shapes[name]) <= 4:
            raise ArgumentError(
                f"{name} has the shape {shapes[name]}; it must be (batch, head, row, element), "
                "of which the first two may be left out"
            )
    (batches, heads, queries, key_dim), k, v = (_four_axes(shapes[x]) for x in "qkv")

    def need(name: str, holds: bool, rule: str) -> None:
        if not holds:
            raise ArgumentError(
                f"{name} has the shape {shapes[name]}, and q has {shapes['q']}; {rule}"
            )

    need("k", k[3] == key_dim > 0, "their rows must be equally long, and not empty")
    need("k", k[0] in (1, batches), "it must have q's batches, or one")
    need("k", k[1] > 0 < heads and heads % k[1] == 0, "its heads must divide q's")
    need(
        "v",
        v[1:3] == k[1:3] and v[3] > 0,
        f"it must have k's {k[1]} heads of {k[2]} rows",
    )
    need("v", v[0] in (1, batches), "it must have q's batches, or one")
    if "mask" in shapes:
        scores = batches, heads, queries, k[2]
        need(
            "mask",
            broadcasts_to(shapes["mask"], scores),
            f"it must broadcast to {scores}",
        )
    if "sinks" in shapes:
        need(
            "sinks",
            shapes["sinks"] == (heads,),
            "it must have one number for each head",
        )
    return {
        "batches": batches,
        "queries": queries,
        "keys": k[2],
        "heads": heads,
        "key_heads": k[1],
        "key_dim": key_dim,
        "value_dim": v[3],
    }


def _parse_factor(argument: str, value: Any, least: float, most: float) -> float:
    factor = parse_real(argument, value)
    if not least <= factor <= most:
        raise ArgumentError(
            f"{argument} is {value}; it must be from {least:g} to {most:g}"
        )
    return factor


def _place(taken: _Taken, problem: Attention, device: Device) -> Operands:
    """Puts the arrays where the library can read them, and describes them in `problem`."""
    operands = Operands.make()
    for name, (array, layout) in taken.items():
        is_usable = layout.goes_forward() and (
            name != "sinks" or layout.extent == 4 * layout.size
        )
        if device is not CPU and not (layout.device and is_usable):
            array, layout = taken[name] = take(to_device(array, device), name)
        elif not is_usable:
            array, layout = taken[name] = take(array.copy(), name)
        if isinstance(array, Array):
            assert isinstance(array._memory, Buffer)
            address = array._memory.address + array._offset
        else:
            address = host_address(array)
        setattr(operands, _SPAN_OF[name], address)
        setattr(operands, _SPAN_OF[name] + "_bytes", layout.extent)
        if name != "sinks":
            batch, head, row, element = layout.broadcast_strides((1, 1, 1, 1))
            tensor = Tensor(LIBRARY_TYPES[layout.dtype], 0, element, row, head, batch)
            setattr(problem, name, tensor)
    return operands


@functools.lru_cache(maxsize=64)
def _plan(device: Device, problem: bytes) -> CompiledPlan:
    return CompiledPlan(device, _create_plan, Attention.from_buffer_copy(problem))


def attention(
    q: Any,
    k: Any,
    v: Any,
    *,
    mask: Any = None,
    causal: bool = False,
    scale: float | None = None,
    first_position: int | None = None,
    window: int | None = None,
    soft_cap: float | None = None,
    max_bias: float = 0.0,
    sinks: Any = None,
    determinism: Determinism = "run",
    device: DeviceChoice = None,
    threads: int = 0,
) -> Any:
    """Computes `softmax(scale * q @ k.mT + mask) @ v`, with float32 sums.

    Args:
        q, k, v: Arrays of (batch, head, row, element) in float32, float16 or bfloat16. The
            first two axes may be left out. k and v may have one batch, and fewer heads.
        mask: Floats that are added to the scores, or booleans that are True for the keys
            that are seen. It broadcasts to (batch, head, query, key).
        causal: Hides the keys after a query's position.
        scale: The default is 1 / sqrt(the length of a query).
        first_position: The position of the first query. By default the last query is at the
            last key, as with a cache. With 0, `causal` is PyTorch's `is_causal`.
        window: A query sees only the keys that are less than this far away.
        soft_cap: Scores become `soft_cap * tanh(score / soft_cap)`, before the mask.
        max_bias: ALiBi's parameter, if not 0.
        sinks: One more score for each head, which has no value.
        determinism: As for `matmul`. "batch" and "portable" round each row to 16 bits.
        device, threads: As for `matmul`.

    Returns:
        An array of q's type and dtype. A query that sees no key gets zeros.
    """
    taken = _take_inputs({"q": q, "k": k, "v": v, "mask": mask, "sinks": sinks})
    sizes = _sizes(taken)
    if scale is None:
        scale = 1 / math.sqrt(sizes["key_dim"])
    if first_position is None:
        first_position = sizes["keys"] - sizes["queries"]
    mask_axes = _four_axes(taken["mask"][1].shape if mask is not None else ())
    problem = Attention.make(
        flags=(_CAUSAL if causal else 0)
        | (_WITH_MASK if mask is not None else 0)
        | (_WITH_SINKS if sinks is not None else 0),
        **sizes,
        mask_batches=max(mask_axes[0], 1),
        mask_heads=mask_axes[1],
        first_position=parse_integer("first_position", first_position, -(2**28), 2**28),
        window=0 if window is None else parse_integer("window", window, 1, 2**62),
        scale=_parse_factor("scale", scale, -1e37, 1e37),
        soft_cap=0 if soft_cap is None else _parse_factor("soft_cap", soft_cap, 0, 1e6),
        max_bias=_parse_factor("max_bias", max_bias, 0, 1e37),
        narrowing=NARROWINGS["f16"] | NARROWINGS["bf16"],
        determinism=parse_determinism(determinism),
    )
    threads = parse_threads(threads)

    queries = taken["q"][1]
    ndim = max(len(taken[name][1].shape) for name in "qkv")
    shape = (*_four_axes(queries.shape)[4 - ndim : 3], sizes["value_dim"])
    place = common_device({name: layout for name, (_, layout) in taken.items()}, device)
    if not place:
        rows = math.prod(shape[:-1])
        flops = 2 * rows * sizes["keys"] * (sizes["key_dim"] + sizes["value_dim"])
        moved_bytes = queries.extent + sum(
            layout.extent for _, layout in taken.values()
        )
        place = device_for_host_work(device, problem.determinism, flops, moved_bytes)

    if place is CPU and problem.determinism == RUN:
        arrays = {name: convert(array, F32) for name, (array, _) in taken.items()}
        result = attend_with_numpy(problem, bool(causal), **arrays).reshape(shape)
        return hand_back(convert(result, queries.dtype), q, k, v)
    if place is CPU:
        taken["output"] = take(np.empty(shape, queries.dtype), "output")
        _attend_cpu(problem, _place(taken, problem, place), threads)
    else:
        layout = dense_layout(queries.dtype, shape, place)
        taken["output"] = Array(Buffer(place, layout.extent), 0, layout), layout
        operands = _place(taken, problem, place)
        plan = _plan(place, bytes(problem))
        place._call(enqueue, plan.handle, operands)
    return hand_back(taken["output"][0], q, k, v)
