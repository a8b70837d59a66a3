#!/usr/bin/env python3
"""Fits the planner's cost model to measured times, and reports how well it chooses kernels.

All estimates come from the planner itself, through anygemm-estimate.
docs/internals/planner.md has the method.
"""

import argparse
import json
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

ROOT = Path(__file__).resolve().parents[1]
ELEMENT_BYTES = {"f64": 8, "f32": 4, "f16": 2, "bf16": 2, "i8": 1}
HELD_OUT_ONE_IN = 4
# In natural logarithms of a cost. The step is wide because occupancy moves in jumps.
DIFFERENCE_STEP = 0.05
LONGEST_STEP = 1.0
# Holds the costs on which the data say little near their present values.
# It is the square of a typical error of a row (0.11) over that of a cost (0.5).
RIDGE = 0.05


@dataclass(frozen=True)
class Shape:
    text: str  # In the grammar of tuning tables.
    masks: str
    seconds: dict[str, float]  # By kernel, with its split.

    def weights(self) -> tuple[str, ...]:
        """What shapes that differ only in n have in common."""
        sides, *rest = self.text.split()
        return (*sides.split("x")[::2], *rest)


def shape_text(case: dict[str, Any], level: str) -> str:
    def operand(name: str, along_k: str, side: str) -> str:
        kind, is_along = case[name]["type"], bool(case[name]["layout"] == along_k)
        if name == "a" and case["packed"]:
            return f"a={kind}:packed"
        stride = case["k" if is_along else side] + case["padding"]
        is_unaligned: bool = stride * ELEMENT_BYTES.get(kind, 0) % 16 != 0
        return (
            f"{name}={kind}" + ":across" * (not is_along) + ":unaligned" * is_unaligned
        )

    words = [
        f"{case['m']}x{1 if 'experts' in case else case['n']}x{case['k']}",
        operand("a", "row", "m"),
        operand("b", "column", "n"),
        f"d={case['d']['type']}" + ":rows" * (case["d"]["layout"] == "row"),
    ]
    if narrowing := [word for word in case["allowed_narrowing"] if word != "none"]:
        words.append("narrowing=" + ",".join(narrowing))
    if level != "run":
        words.append(f"level={level}")
    if "experts" in case:
        words.append(f"batches={case['used']}x{case['n']} experts={case['experts']}")
    elif case["batch"] != 1:
        words.append(f"batches={case['batch']}x1")
    return " ".join(words)


def collect(paths: list[Path]) -> str:
    """Turns reports of anygemm-bench --json into a data file, with one line for each shape."""
    devices = set()
    shapes: dict[str, dict[str, dict[str, float]]] = defaultdict(
        lambda: defaultdict(dict)
    )
    for path in paths:
        try:
            report = json.loads(path.read_bytes())
            devices.add(f"{report['device']}, driver {report['driver']}")
            for group in report["groups"]:
                if "attention" in group["case"]:  # It has a cost model of its own.
                    continue
                for row in group["rows"]:
                    if (
                        "estimated_seconds" in row
                    ):  # A timed row of anygemm's, on a GPU.
                        text = shape_text(group["case"], row["determinism"])
                        kernel, split = row["kernel"].split("/split")
                        head = f"{text} | {' '.join(group['case']['masked'])}".strip()
                        shapes[head][kernel][split] = row["seconds"]
        except (KeyError, TypeError, ValueError) as error:
            sys.exit(f"{path} is not a file of anygemm-bench --json: {error!r}")
    if not shapes:
        sys.exit("the reports have no timed rows from a GPU")
    if len(devices) != 1:
        sys.exit(f"the reports are of different devices: {'; '.join(sorted(devices))}")
    lines = [
        f"# {devices.pop()}",
        "# SHAPE | MASKS | KERNEL SPLIT=MICROSECONDS ... | KERNEL ...",
    ]
    for head, kernels in shapes.items():
        cells = (
            " ".join(
                [kernel, *(f"{split}={s * 1e6:.4g}" for split, s in times.items())]
            )
            for kernel, times in kernels.items()
        )
        lines.append(" | ".join([head, *cells]))
    return "\n".join(lines)


def read_data(path: Path) -> list[Shape]:
    shapes = []
    for number, line in enumerate(
        path.read_text("utf-8-sig", "replace").splitlines(), 1
    ):
        if not (statement := line.partition("#")[0].strip()):
            continue
        try:
            text, masks, *cells = (part.strip() for part in statement.split("|"))
            seconds = {}
            for kernel, *times in (cell.split() for cell in cells):
                for split, microseconds in (time.split("=") for time in times):
                    seconds[f"{kernel}/split{split}"] = float(microseconds) * 1e-6
            if not seconds or not all(0 < time < np.inf for time in seconds.values()):
                raise ValueError
        except ValueError:
            sys.exit(
                f"{path}:{number} is not 'SHAPE | MASKS | KERNEL SPLIT=MICROSECONDS ...'"
            )
        shapes.append(Shape(text, " ".join(masks.split()), seconds))
    return shapes


class Model:
    """The planner's estimates of the measured rows. Costs and times are natural logarithms."""

    def __init__(
        self, program: Path, measured: list[tuple[Path, list[Shape]]], only: list[str]
    ) -> None:
        self.program = program.absolute()
        self.rows = [
            (device, [f"{s.text} | {s.masks} | {' '.join(s.seconds)}" for s in shapes])
            for device, shapes in measured
        ]
        costs = (line.split("=") for line in self.run([self.program], []))
        # A cost of zero belongs to a feature that the family lacks.
        used = {name: float(value) for name, value in costs if float(value) > 0}
        owners = {name.partition(".")[0] for name in used}
        if unknown := set(only) - owners:
            sys.exit(f"--only takes {', '.join(sorted(owners))}, not {unknown.pop()}")
        used = {
            n: v for n, v in used.items() if n.partition(".")[0] in (only or owners)
        }
        self.names = list(used)
        self.present: Floats = np.log(list(used.values()))

    @staticmethod
    def run(command: list[Path], lines: list[str]) -> list[str]:
        result = subprocess.run(
            command, input="\n".join(lines), capture_output=True, text=True, check=False
        )
        if result.returncode != 0:
            sys.exit(result.stderr.strip() or f"{command[0]} failed")
        return result.stdout.splitlines()

    def estimates(self, trials: list[Floats]) -> Floats:
        """One row for each set of costs. A kernel that the planner rejects gives NaN."""
        settings = [
            " ".join(
                f"{name}={value}" for name, value in zip(self.names, np.exp(costs))
            )
            for costs in trials
        ]
        seconds = np.hstack(
            [
                np.loadtxt(self.run([self.program, device], rows + settings), ndmin=2)
                for device, rows in self.rows
            ]
        )
        return np.log(np.where(seconds > 0, seconds, np.nan))

    def fit(self, measured: Floats, training: Mask, iterations: int) -> Floats:
        """Gauss-Newton on the squared errors of the training rows."""
        owners, fields = np.array([name.split(".") for name in self.names]).T
        # A row depends on one kernel's costs alone, so one trial can move a field in all of them.
        base, *moved = self.estimates(
            [
                self.present,
                *(self.present + (owners == owner) for owner in np.unique(owners)),
            ]
        )[:, training]
        depends = dict(zip(np.unique(owners), np.array(moved) != base))
        distinct, field_of = np.unique(fields, return_inverse=True)
        reach = np.array([depends[owner] for owner in owners])

        costs = self.present
        for _ in range(iterations):
            trials = [costs + DIFFERENCE_STEP * (fields == field) for field in distinct]
            slopes = (self.estimates(trials)[:, training] - base) / DIFFERENCE_STEP
            jacobian = slopes[field_of] * reach
            step = np.linalg.solve(
                jacobian @ jacobian.T + RIDGE * np.eye(len(costs)),
                jacobian @ (measured[training] - base) + RIDGE * (self.present - costs),
            )
            step *= LONGEST_STEP / max(np.abs(step).max(), LONGEST_STEP)
            trials = [costs + share * step for share in (0, 0.1, 0.3, 1)]
            results = self.estimates(trials)[:, training]
            losses = ((results - measured[training]) ** 2).sum(1)
            best = np.argmin(
                losses + RIDGE * ((np.array(trials) - self.present) ** 2).sum(1)
            )
            if best == 0:
                break
            costs, base = trials[best], results[best]
        return costs


def score(
    estimates: Floats, measured: Floats, shape_of: NDArray[np.int_], rows: Mask
) -> str:
    regrets = []
    for shape in np.unique(shape_of[rows]):
        own = rows & (shape_of == shape)
        regrets.append(measured[own][np.argmin(estimates[own])] - measured[own].min())
    error = np.sqrt(np.mean((estimates - measured)[rows] ** 2))
    factors = np.exp([error, np.mean(regrets), max(regrets)])
    return f"{len(regrets):>7}{rows.sum():>7}" + "".join(f"{x:>14.3f}" for x in factors)


def report(arguments: argparse.Namespace) -> None:
    files = [(arguments.data, arguments.device), *arguments.also]
    by_device = [(device, read_data(data)) for data, device in files]
    shapes = [shape for _, own in by_device for shape in own]
    # Shapes that differ only in n are so alike that they are held out together.
    weights = list(dict.fromkeys(shape.weights() for shape in shapes))
    if len(weights) < 2:
        sys.exit(
            f"{arguments.data} needs shapes that differ in m, k or type, to hold some out"
        )
    is_held_out = np.array(
        [weights.index(s.weights()) % HELD_OUT_ONE_IN == 1 for s in shapes]
    )
    shape_of = np.repeat(
        np.arange(len(shapes)), [len(shape.seconds) for shape in shapes]
    )
    measured = np.log([time for shape in shapes for time in shape.seconds.values()])

    model = Model(arguments.program, by_device, arguments.only)
    legal = ~np.isnan(model.estimates([model.present])[0])
    training, held_out = legal & ~is_held_out[shape_of], legal & is_held_out[shape_of]
    if not training.any() or not held_out.any():
        sys.exit(f"too few of the measured kernels can run on {arguments.device}")
    refit = model.fit(measured, training, arguments.iterations)

    print(
        f"Left out {np.sum(~legal)} of {len(legal)} rows, which the planner would reject.\n"
    )
    print(f"{'':18} shapes   rows     rms error   mean regret  worst regret")
    for label, estimates in zip(
        ("present", "refit"), model.estimates([model.present, refit])
    ):
        for part, rows in (("training", training), ("held-out", held_out)):
            print(f"{label:9}{part:9}{score(estimates, measured, shape_of, rows)}")
    print(f"\n{'Costs that moved':52}{'present':>10}{'refit':>10}")
    for name, old, new in zip(model.names, np.exp(model.present), np.exp(refit)):
        if f"{old:.3g}" != f"{new:.3g}":
            print(f"{name:52}{old:>10.3g}{new:>10.3g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    gather = commands.add_parser(
        "collect", help="print a data file from anygemm-bench's JSON"
    )
    gather.add_argument("reports", nargs="+", type=Path, help="of one device")
    fit = commands.add_parser("fit", help="print errors, regrets and the refit costs")
    fit.add_argument("data", type=Path, help="as collect prints it")
    fit.add_argument("device", type=Path, help="from anygemm devices --json")
    fit.add_argument(
        "--program", type=Path, default=ROOT / "build/bin/anygemm-estimate"
    )
    fit.add_argument(
        "--also",
        nargs=2,
        action="append",
        default=[],
        type=Path,
        metavar=("DATA", "DEVICE"),
        help="fit to another device's data at the same time",
    )
    fit.add_argument(
        "--only",
        nargs="+",
        default=[],
        metavar="OWNER",
        help="move only these owners' costs, such as gemv or shared",
    )
    fit.add_argument("--iterations", type=int, default=20)
    arguments = parser.parse_args()
    try:
        if arguments.command == "collect":
            print(collect(arguments.reports))
        else:
            report(arguments)
    except OSError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
