"""Reads the options that the operations share."""

import numbers
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from anygemm._library import ArgumentError, ArgumentTypeError

Determinism = Literal["run", "batch", "portable"]
Activation = Literal["relu", "gelu", "silu"]

RUN, BATCH, PORTABLE = range(3)
NO_ACTIVATION, RELU, GELU, SILU = range(4)
NARROWINGS = {"f16": 1, "bf16": 2, "int8": 4, "f16-pairs": 8}


def _choose(argument: str, value: object, choices: Mapping[str, int]) -> int:
    if isinstance(value, str) and (word := value.strip().lower()) in choices:
        return choices[word]
    words = ", ".join(map(repr, choices))
    raise ArgumentError(f"{argument} is {value!r}; it must be one of {words}")


def parse_determinism(value: object) -> int:
    levels = {"run": RUN, "batch": BATCH, "portable": PORTABLE}
    return _choose("determinism", value, levels)


def parse_activation(value: object) -> int:
    if value is None:
        return NO_ACTIVATION
    return _choose("activation", value, {"relu": RELU, "gelu": GELU, "silu": SILU})


def parse_narrowing(value: object) -> int:
    if value is None or value == "":
        return 0
    words = value.split(",") if isinstance(value, str) else value
    if not isinstance(words, Iterable):
        words = [words]
    return sum({_choose("narrowing", word, NARROWINGS) for word in words})


def parse_real(argument: str, value: Any) -> float:
    if not isinstance(value, numbers.Real):
        raise ArgumentTypeError(f"{argument} is {value!r}; it must be a real number")
    return float(value)


def parse_integer(argument: str, value: Any, least: int, most: int) -> int:
    if not isinstance(value, numbers.Integral):
        raise ArgumentTypeError(f"{argument} is {value!r}; it must be an integer")
    if not least <= int(value) <= most:
        raise ArgumentError(f"{argument} is {value}; it must be from {least} to {most}")
    return int(value)


def parse_threads(value: Any) -> int:
    return parse_integer("threads", value, 0, 2**16)
