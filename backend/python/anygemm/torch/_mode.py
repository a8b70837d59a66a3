"""Switches the rules on and off, with the settings of PyTorch that they depend on."""

import atexit
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ._dispatch import Runner, is_composite, runner_for
from ._optimizers import pinned_powers
from ._products import DEVICE
from ._rules import NotReproducibleError, Refusal

_PLAIN = torch.Tensor.__torch_dispatch__
_LEAST_NORMAL = sys.float_info.min
# PyTorch gives each thread at least this many elements of a pointwise operation.
_GRAIN = 32768

# None stands for a composite operation.
_runners: dict[Any, Runner | None] = {}


def _flushes_subnormals() -> bool:
    return _LEAST_NORMAL / 2 == 0


class _Mode(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        # The wrapper that this would ask for imports the compiler, and slows every call.
        return False

    def __torch_dispatch__(
        self,
        operation: Any,
        types: tuple[Any, ...],
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if types and any(each.__torch_dispatch__ is not _PLAIN for each in types):
            # A tensor subclass turns the call into plain ones, which come back here.
            return NotImplemented
        try:
            runner = _runners[operation]
        except KeyError:
            runner = None if is_composite(operation) else runner_for(operation)
            _runners[operation] = runner
        kwargs = kwargs or {}
        if runner is None:
            with self:
                key = torch._C.DispatchKey.CompositeImplicitAutograd
                return operation._op_dk(key, *args, **kwargs)
        try:
            if _flushes_subnormals():
                raise Refusal("subnormal numbers are being flushed to zero")
            return runner(*args, **kwargs)
        except Refusal as refusal:
            message = f"{operation} is not reproducible: {refusal}"
            raise NotReproducibleError(message) from None


@contextmanager
def _unfused() -> Iterator[None]:
    """PyTorch picks these fused kernels by the build, the CPU and the strides."""
    backends = torch.backends
    switches = [
        (backends.mha.get_fastpath_enabled, backends.mha.set_fastpath_enabled),
        (backends.cuda.flash_sdp_enabled, backends.cuda.enable_flash_sdp),
        (torch._C._get_mkldnn_enabled, torch._C._set_mkldnn_enabled),
    ]
    with ExitStack() as stack:
        for get, put in switches:
            stack.callback(put, get())
            put(False)
        yield


class _ProcessSettings:
    """Holds the settings that all threads share, for as long as any block is open."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._blocks = 0
        self._undo = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if self._blocks == 0:
                self._undo.enter_context(_unfused())
                self._undo.enter_context(pinned_powers())
            self._blocks += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._blocks -= 1
            if self._blocks == 0:
                self._undo.close()


_process_settings = _ProcessSettings()


def _check_worker_threads() -> None:
    """A thread keeps the flush flags that were set when it started."""
    count = _GRAIN * torch.get_num_threads()
    least = torch.ones(count, dtype=torch.int32, device="cpu").view(torch.float32)
    if not (least + least).view(torch.int32).all():
        raise NotReproducibleError(
            "PyTorch's threads flush subnormal numbers to zero, "
            "because they started after torch.set_flush_denormal(True)"
        )


@contextmanager
def reproducible(*, device: str | int | None = None) -> Iterator[None]:
    """Gives this thread's PyTorch operations the same bits on every machine.

    It is a context manager and a decorator. Backward passes must run inside it too.
    A float operation that has no definition raises NotReproducibleError.

    `device` says where matrix products run, as in `anygemm.matmul`, and changes no bit.
    By default large ones go to a GPU if there is one.
    """
    with ExitStack() as stack:
        if _flushes_subnormals():
            torch.set_flush_denormal(False)
            stack.callback(torch.set_flush_denormal, True)
        _check_worker_threads()
        stack.callback(DEVICE.reset, DEVICE.set(device))
        stack.enter_context(_process_settings)
        stack.enter_context(_Mode())
        yield


def make_reproducible(*, device: str | int | None = None) -> None:
    """Enters `reproducible` for the rest of the program. Call it on the main thread."""
    stack = ExitStack()
    stack.enter_context(reproducible(device=device))
    atexit.register(stack.close)
