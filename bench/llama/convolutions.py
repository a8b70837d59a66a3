"""Convolutions as cases of test-backend-ops, in the format of its --test-file."""

import itertools
import operator
import re
from dataclasses import dataclass

# Each type's number and size in ggml.
TYPES = {"f32": (0, 4), "f16": (1, 2)}
# The file names an operation by its number, which differs between versions of ggml. So a case is written under all
# these numbers, and the tool is asked to run only CONV_2D.
OPERATION_NUMBERS = range(40, 70)


def tensor(kind: str, *extents: int) -> list[int]:
    number, size = TYPES[kind]
    return [
        number,
        *extents,
        *itertools.accumulate(extents[:3], operator.mul, initial=size),
    ]


@dataclass(frozen=True)
class Convolution:
    """Of a square f32 image, which keeps its size and its number of channels."""

    window: int
    channels: int
    side: int
    weights: str

    @classmethod
    def parse(cls, shape: str) -> "Convolution":
        number = r"([1-9]\d*)"
        parts = re.fullmatch(rf"{number}:{number}:{number}:(f16|f32)", shape)
        if not parts or int(parts[1]) % 2 == 0:
            raise ValueError(
                f"'{shape}' is not WINDOW:CHANNELS:SIDE:TYPE with an odd window, such as 3:320:64:f16"
            )
        return cls(int(parts[1]), int(parts[2]), int(parts[3]), parts[4])

    @property
    def flops(self) -> int:
        return 2 * (self.window * self.channels * self.side) ** 2

    def test_lines(self) -> str:
        image = tensor("f32", self.side, self.side, self.channels, 1)
        weights = tensor(
            self.weights, self.window, self.window, self.channels, self.channels
        )
        # The strides, the paddings and the dilations.
        parameters = [1, 1, self.window // 2, self.window // 2, 1, 1]
        fields = [*image[:5], len(parameters), *parameters, 2, *weights, *image]
        return "".join(
            f"{number} {' '.join(map(str, fields))} -\n" for number in OPERATION_NUMBERS
        )
