#!/usr/bin/env python3
"""Draws anygemm's speed over a peer's, case by case, from anygemm-bench's JSON."""

import argparse
import json
import statistics
import sys
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

FORMAT_VERSION = 1
AXIS_LABELS = {"tokens": "Tokens", "operations": "Operations"}


@dataclass(frozen=True)
class Point:
    series: str
    place: float
    ratio: float
    own_precision: str
    peer_precision: str


def load(path: Path) -> dict[str, Any]:
    try:
        report = json.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        sys.exit(f"{path} cannot be read: {error}")
    if not isinstance(report, dict) or "groups" not in report:
        sys.exit(f"{path} is not a file of anygemm-bench --json")
    if report.get("format_version") != FORMAT_VERSION:
        sys.exit(f"{path} is not in format version {FORMAT_VERSION}")
    return report


def own_precision(own: dict[str, Any], peer: dict[str, Any]) -> str:
    """Beside a ggml backend, the time that counts may be that of our plugin."""
    if peer.get("ggml_backend") and own.get("host_time_beside_ggml") == "plugin":
        return f"{own['plugin']['precision']} (plugin)"
    return str(own.get("precision", ""))


def describe(case: dict[str, Any]) -> tuple[str, dict[str, float]]:
    """Returns the case's series, and its place on each axis."""
    if "attention" in case:
        places = {"tokens": case["queries"], "operations": case["flops"]}
        return f"{case['k_type']} cache", places
    series = case["a"]["type"]
    if "f16-pairs" in case["allowed_narrowing"]:
        series += " as pairs"
    operations = 2 * case["m"] * case["n"] * case["k"] * case["batch"]
    return series, {"tokens": case["n"], "operations": operations}


def points_of(report: dict[str, Any], peer: str, level: str, axis: str) -> list[Point]:
    points = []
    for group in report["groups"]:
        rows = {row["side"]: row for row in group["rows"]}
        series, places = describe(group["case"])
        points += [
            Point(
                series,
                places[axis],
                row["speedup_over"][peer],
                own_precision(row, rows[peer]),
                rows[peer].get("precision", ""),
            )
            for row in group["rows"]
            if row.get("determinism") == level and peer in row.get("speedup_over", {})
        ]
    return points


def caption_of(points: list[Point], peer: str, level: str) -> str:
    ratios = [point.ratio for point in points]
    own = " | ".join(sorted({point.own_precision for point in points}))
    theirs = " | ".join(sorted({point.peer_precision for point in points}))
    return (
        f"{len(ratios)} cases at the {level} level: geometric mean "
        f"{statistics.geometric_mean(ratios):.2f}x, least {min(ratios):.2f}x, "
        f"{sum(ratio < 1 for ratio in ratios)} below 1\n"
        f"Accumulators and inputs, anygemm: {own}\nAccumulators and inputs, {peer}: {theirs}"
    )


def draw(points: list[Point], title: str, caption: str, axis: str) -> Figure:
    figure = Figure(figsize=(8, 4.6), layout="constrained")
    figure.suptitle(title)
    axes = figure.subplots()
    axes.set_title(caption, fontsize=9, loc="left")
    axes.set(xlabel=AXIS_LABELS[axis], ylabel="The peer's time over ours")
    axes.set_xscale("log", base=2 if axis == "tokens" else 10)
    axes.set_yscale("log")
    for name, marker in zip(sorted({p.series for p in points}), cycle("os^Dv<>")):
        own = [point for point in points if point.series == name]
        places, ratios = [p.place for p in own], [p.ratio for p in own]
        axes.plot(places, ratios, marker, label=name, markersize=5, alpha=0.75)
    axes.axhline(1, color="black", linewidth=1)
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 5, 7)))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda ratio, _: f"{ratio:g}x"))
    axes.yaxis.set_minor_locator(NullLocator())
    if axis == "tokens":
        axes.xaxis.set_major_formatter(FuncFormatter(lambda tokens, _: f"{tokens:g}"))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", title="Weights")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", nargs="+", type=Path, help="of one device")
    parser.add_argument("-o", "--output", required=True, type=Path, help=".svg or .png")
    parser.add_argument("--peer", default="ggml")
    parser.add_argument("--level", default="run", choices=["run", "batch", "portable"])
    parser.add_argument("--axis", default="operations", choices=AXIS_LABELS)
    arguments = parser.parse_args()
    peer, level, axis = arguments.peer, arguments.level, arguments.axis

    reports = [load(path) for path in arguments.reports]
    points = [p for report in reports for p in points_of(report, peer, level, axis)]
    if not points:
        sys.exit(f"no case was timed beside {peer} at the {level} level")
    titles = {
        f"{report['device']}, driver {report['driver']}, beside {peer} {report['peers'][peer]}"
        for report in reports
        if peer in report["peers"]
    }
    if len(titles) != 1:
        sys.exit(f"the reports differ: {'; '.join(sorted(titles))}")
    figure = draw(points, titles.pop(), caption_of(points, peer, level), axis)
    # Text stays text, and the same reports give the same file.
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "anygemm"})
    try:
        figure.savefig(arguments.output, metadata={"Date": None})
    except (OSError, ValueError) as error:
        sys.exit(f"{arguments.output} cannot be written: {error}")


if __name__ == "__main__":
    main()
