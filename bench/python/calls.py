"""Times the Python package: small calls beside the C API, and large products beside NumPy.

The sides take turns in one process, and each result is checked before it is timed.
"""

import argparse
import ctypes
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import anygemm
import numpy as np
from anygemm._array import Buffer
from anygemm._gemm.library import DeviceProduct
from anygemm._structs import Operands

Work = Callable[[], object]
# Few enough that no call has to wait for the device.
BURST = 8


def c_calls(peer: Path, plan: anygemm.Plan, *arrays: anygemm.Array) -> dict[bool, Work]:
    """A burst of the plan's calls in C, by whether each allocates its result."""
    enqueue = ctypes.CDLL(str(peer)).enqueue_repeatedly
    enqueue.argtypes = [*[ctypes.c_void_p] * 2, Operands, *[ctypes.c_int] * 2]
    operands, product = Operands.make(), plan._product
    assert isinstance(product, DeviceProduct)
    for name, array in zip("abd", arrays, strict=True):
        assert isinstance(array._memory, Buffer)
        setattr(operands, name, array._memory.address)
        setattr(operands, f"{name}_bytes", array._layout.extent)
    handles = plan.device._handle, product._plan.handle

    def burst(allocates: bool) -> None:
        if status := enqueue(*handles, operands, allocates, BURST):
            raise SystemExit(f"the C API returned the status {status}")

    return {allocates: partial(burst, allocates) for allocates in (False, True)}


def small_calls(device: anygemm.Device, peer: Path, rounds: int) -> None:
    """Counts the caller's thread only, so that a software driver's threads cost nothing."""
    host = np.arange(64, dtype="f4").reshape(8, 8)
    a, b, out = (anygemm.to_device(host, device) for _ in range(3))
    plan = anygemm.Plan(a, b, out)
    in_c = c_calls(peer, plan, a, b, out)

    def microseconds(burst: Work) -> float:
        device.wait()
        start = time.thread_time()
        burst()
        return (time.thread_time() - start) * 1e6 / BURST

    def repeat(call: Work) -> None:
        for _ in range(BURST):
            call()

    print("| A call on device arrays | C, us | Python, us | More, us (quartiles) |")
    print("|---|---|---|---|")
    cases: list[tuple[str, Work, bool]] = [
        ("plan(a, b, out)", lambda: plan(a, b, out), False),
        ("matmul(a, b, out)", lambda: anygemm.matmul(a, b, out), False),
        ("a @ b", lambda: a @ b, True),
    ]
    for name, call, allocates in cases:
        if not np.array_equal(np.asarray(call()), host @ host):
            raise SystemExit(f"{name} is wrong")
        sides: list[Work] = [in_c[allocates], partial(repeat, call)]
        pairs = [tuple(map(microseconds, sides)) for _ in range(rounds)]
        c, python = map(statistics.median, zip(*pairs, strict=True))
        low, more, high = statistics.quantiles(ours - theirs for theirs, ours in pairs)
        spread = f"{more:.1f} ({low:.1f} to {high:.1f})"
        print(f"| `{name}` | {c:.1f} | {python:.1f} | {spread} |")


def large_product(size: int, device: str | None, rounds: int) -> str:
    """Both sides start from NumPy's arrays, and return a new one."""
    a, b = np.random.default_rng(0).standard_normal((2, size, size), np.float32)
    sides = partial(np.matmul, a, b), partial(anygemm.matmul, a, b, device=device)
    if not np.allclose(sides[0](), sides[1](), rtol=0, atol=size * 1e-6):
        raise SystemExit(f"the product of size {size} is wrong")

    def milliseconds(work: Work) -> float:
        # OpenBLAS's threads spin for a while after a call, and would slow the other side.
        time.sleep(0.2)
        start = time.perf_counter()
        work()
        return (time.perf_counter() - start) * 1e3

    pairs = [tuple(map(milliseconds, sides)) for _ in range(rounds)]
    numpy, ours = map(statistics.median, zip(*pairs, strict=True))
    low, speed, high = statistics.quantiles(theirs / own for theirs, own in pairs)
    place = anygemm.Plan(a, b, device=device).device.name
    spread = f"{speed:.2f} ({low:.2f} to {high:.2f})"
    return f"| {size} | {place} | {numpy:.1f} | {ours:.1f} | {spread} |"


def main() -> None:
    """Prints two tables in Markdown."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path, help="the built libanygemm-c-calls.so")
    parser.add_argument("--device", help="as in anygemm.matmul")
    parser.add_argument("--sizes", nargs="+", type=int, default=[512, 1500, 4096])
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    device = anygemm.get_device(options.device)
    print(f"{device.name}, NumPy {np.__version__}\n")
    if device.info:
        small_calls(device, options.peer.resolve(), 50 * options.rounds)
        print()
    print("| f32, cubed | Runs on | NumPy, ms | Ours, ms | Speed (quartiles) |")
    print("|---|---|---|---|---|")
    for size in options.sizes:
        print(large_product(size, options.device, options.rounds), flush=True)


if __name__ == "__main__":
    main()
