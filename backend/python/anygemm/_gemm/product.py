"""What every way to run a request has in common."""

import abc
from typing import Any

from anygemm._devices import Device
from anygemm._gemm.request import Request
from anygemm._types import convert


class Product(abc.ABC):
    """A planned request, which any number of threads may run at once."""

    kernel = "cpu"
    # Whether `run` can write the request's `out`. If not, it is given None.
    fills_out = False

    def __init__(self, request: Request, device: Device) -> None:
        self.request, self.device = request, device

    def _converted(self, operands: list[Any]) -> list[Any]:
        """Host arrays, in the dtype of the result."""
        return [x if x is None else convert(x, self.request.dtype) for x in operands]

    @abc.abstractmethod
    def run(self, operands: list[Any]) -> Any:
        """Takes a, b, c, out and bias, and may replace them. Returns `out` or a new array."""
