#!/usr/bin/env python3
"""Times whole models in llama.cpp, on anygemm's plugin and on other ggml backends, and prints the ratios.

It builds and fetches nothing; `scripts/bench llama` does that, and then runs it. The exit status is 0 when done,
1 if the plugin failed or timed out, and 2 for bad usage.
"""

import argparse
import json
import os
import re
import shlex
import signal
import statistics
import subprocess
import sys
import tomllib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from backends import (
    CONVOLUTION,
    TOOLS,
    Backend,
    Rates,
    RunError,
    ggml_version,
    hold_clock,
)
from convolutions import Convolution

ROOT = Path(__file__).resolve().parents[2]
FORMAT_VERSION = 1
OURS = "anygemm"
VULKAN = "ggml-vulkan"


class UsageError(Exception):
    pass


@dataclass(frozen=True)
class Row:
    name: str
    command: str
    model: str = ""
    variables: dict[str, str] = field(default_factory=dict)
    default: bool = True


@dataclass
class Result:
    """What one backend did on one row."""

    outcome: str = "timed"
    message: str = ""
    warm_up: Rates = field(default_factory=dict)
    samples: Rates = field(default_factory=dict)

    def medians(self) -> dict[str, float]:
        return {test: statistics.median(rates) for test, rates in self.samples.items()}


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, kind, default, metavar, text in [
        ("--rows", str, None, "NAME,...", "the rows to run, or all but the tiny ones"),
        (
            "--rows-file",
            Path,
            Path(__file__).with_name("rows.toml"),
            "FILE",
            "other rows",
        ),
        ("--model", Path, None, "FILE", "a GGUF file in place of every row's model"),
        (
            "--models",
            Path,
            ROOT / "build/models",
            "FOLDER",
            "where random models are kept",
        ),
        (
            "--llama",
            Path,
            ROOT / ".deps/llama",
            "FOLDER",
            "Debian's llama.cpp, or a build's bin",
        ),
        (
            "--plugin",
            Path,
            ROOT / "build/lib/libggml-anygemm.so",
            "FILE",
            "built for --llama",
        ),
        (
            "--newest-ggml",
            Path,
            ROOT / ".deps/ggml-newest",
            "FOLDER",
            "to note if ggml-vulkan is older",
        ),
        (
            "--device",
            int,
            None,
            "INDEX",
            "from `anygemm devices`; the best GPU by default",
        ),
        ("--turns", int, 2, "N", "timed processes for each backend and row (2)"),
        (
            "--repetitions",
            int,
            3,
            "N",
            "timed repetitions in a process of llama-bench (3)",
        ),
        ("--timeout", float, 600.0, "SECONDS", "for each process (600)"),
        ("--json", Path, None, "FILE", "also write the results here, after each row"),
    ]:
        parser.add_argument(
            flag, type=kind, default=default, metavar=metavar, help=text
        )
    for flag, metavar, text in [
        ("--backend", "[NAME=]LIBRARY", "one more peer"),
        ("--backend-llama", "NAME=FOLDER", "another llama.cpp for one peer"),
    ]:
        parser.add_argument(
            flag, action="append", default=[], metavar=metavar, help=text
        )
    parser.add_argument("--no-vulkan", action="store_true", help=f"leave {VULKAN} out")
    parser.add_argument(
        "--list", action="store_true", help="print the rows, and run none"
    )
    return parser


def read_rows(file: Path) -> dict[str, Row]:
    try:
        tables = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        rows = {name: Row(name, **table) for name, table in tables.items()}
        for row in rows.values():
            if not all(isinstance(text, str) for text in (row.model, row.command)):
                raise ValueError(
                    f"the model and the command of {row.name} must be text"
                )
            tool, *arguments = shlex.split(row.command) or [""]
            if tool not in TOOLS:
                raise ValueError(
                    f"the command of {row.name} must be {' or '.join(TOOLS)}"
                )
            if tool == CONVOLUTION:
                for shape in arguments or [""]:
                    Convolution.parse(shape)
            elif not shlex.split(row.model):
                raise ValueError(f"{row.name} needs a model")
            if not all(isinstance(value, str) for value in row.variables.values()):
                raise ValueError(f"the variables of {row.name} must be in quotes")
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise UsageError(f"{file} cannot be read: {error}") from None
    return rows


def choose_rows(options: argparse.Namespace, rows: dict[str, Row]) -> list[Row]:
    if options.rows is not None:
        names = dict.fromkeys(name.strip() for name in options.rows.split(","))
        if unknown := [name for name in names if name not in rows]:
            raise UsageError(
                f"no row is called '{unknown[0]}'; there are {', '.join(rows)}"
            )
        return [rows[name] for name in names]
    chosen: dict[tuple[str, ...], Row] = {}
    for row in rows.values():
        # With one model file for all, rows that differ only in their models are the same.
        key = ("" if options.model else row.model, row.command, str(row.variables))
        if row.default:
            chosen.setdefault(key, row)
    return list(chosen.values())


def existing(path: Path, flag: str) -> Path:
    path = path.expanduser().absolute()
    if not path.exists():
        raise UsageError(f"{flag}: {path} does not exist")
    return path


def named_path(value: str, flag: str) -> tuple[str, Path]:
    """Splits [NAME=]PATH. Without a name, libggml-cuda.so is called ggml-cuda."""
    named = re.fullmatch(r"([^/=]+)=(.*)", value)
    path = existing(Path(named[2] if named else value), flag)
    return named[1] if named else path.name.removeprefix("lib").split(".so")[0], path


def make_backends(options: argparse.Namespace) -> list[Backend]:
    llama = existing(options.llama, "--llama")
    folders = dict(
        named_path(value, "--backend-llama") for value in options.backend_llama
    )
    libraries = {OURS: existing(options.plugin, "--plugin")}
    if not options.no_vulkan:
        folder = folders.get(VULKAN, llama)
        places = "libggml-vulkan.so", "libraries/ggml/backends*/libggml-vulkan.so"
        found = [file for place in places for file in folder.glob(place)]
        if not found:
            raise UsageError(
                f"{folder} has no libggml-vulkan.so; --no-vulkan runs without it"
            )
        libraries[VULKAN] = found[0]
    for value in options.backend:
        name, library = named_path(value, "--backend")
        if name in libraries:
            raise UsageError(
                f"--backend: the name {name} is taken; give another as NAME=LIBRARY"
            )
        libraries[name] = library
    if unknown := sorted(folders.keys() - libraries.keys()):
        raise UsageError(f"--backend-llama: no backend is called {unknown[0]}")
    switches = (
        ("ANYGEMM_DEVICES", "GGML_VK_VISIBLE_DEVICES")
        if options.device is not None
        else ()
    )
    variables = dict.fromkeys(switches, str(options.device))
    return [
        Backend(name, library, folders.get(name, llama), options.timeout, variables)
        for name, library in libraries.items()
    ]


def model_of(row: Row, options: argparse.Namespace) -> Path | None:
    if not row.model.strip():
        return None
    if options.model:
        return existing(options.model, "--model")
    name = re.sub(r"[^\w.]+", "-", row.model) + ".gguf"
    model: Path = options.models.expanduser().absolute() / name
    if not model.exists():
        print(f"Writing {model}", file=sys.stderr)
        model.parent.mkdir(parents=True, exist_ok=True)
        script = ROOT / "scripts/random_model.py"
        command: list[str | Path] = [
            sys.executable,
            script,
            *shlex.split(row.model),
            model,
        ]
        if subprocess.run(command, check=False).returncode != 0:
            sys.exit(f"error: the model of the row {row.name} could not be written")
    return model


def run_row(
    row: Row, model: Path | None, backends: list[Backend], options: argparse.Namespace
) -> dict[str, Result]:
    """Each backend first fills its caches in a process of its own. Then they take turns, so that heat affects all alike."""
    results = {backend.name: Result() for backend in backends}
    for repetitions in [0] + [options.repetitions] * options.turns:
        for backend in backends:
            result = results[backend.name]
            if result.outcome != "timed":
                continue
            try:
                rates = backend.measure(
                    model, shlex.split(row.command), row.variables, repetitions
                )
            except RunError as error:
                results[backend.name] = Result(
                    error.outcome, str(error), result.warm_up
                )
                continue
            for test, samples in rates.items():
                kept = result.samples if repetitions else result.warm_up
                kept.setdefault(test, []).extend(samples)
    return results


def speedups_of(results: dict[str, Result]) -> dict[str, dict[str, float]]:
    """Returns our rate over each peer's, by peer and by test."""
    ours = results[OURS].medians()
    return {
        name: {
            test: ours[test] / rate
            for test, rate in result.medians().items()
            if test in ours and rate > 0
        }
        for name, result in results.items()
        if name != OURS
    }


def print_line(row: str, test: str, cells: list[tuple[str, str]]) -> None:
    """Each cell is its column's heading and its text."""
    texts = "".join(f"  {text:>{max(len(heading), 9)}}" for heading, text in cells)
    print(f"{row:<18} {test:<17}{texts}".rstrip(), flush=True)


def print_row(row: Row, results: dict[str, Result], names: list[str]) -> None:
    speedups = speedups_of(results)
    tests = dict.fromkeys(
        test for result in results.values() for test in result.samples
    )
    for test in tests or [""]:
        cells = []
        for name in names:
            result = results.get(name, Result(outcome=""))
            rate = result.medians().get(test)
            missing = "no result" if result.outcome == "timed" else result.outcome
            cells.append((name, missing if rate is None else f"{rate:.1f}"))
        for name in names[1:]:
            ratio = speedups.get(name, {}).get(test)
            cells.append((f"x{name}", "" if ratio is None else f"{ratio:.2f}"))
        print_line(row.name, test, cells)
    for name, result in results.items():
        if result.message:
            print(f"  {name}: {result.message}", flush=True)


def save(report: dict[str, Any], file: Path | None) -> None:
    """Replaces the file whole, so that an interrupted run keeps its results. A link stays a link."""
    if file is None:
        return
    if file.exists() and (
        not file.is_file() or os.path.samestat(file.stat(), os.fstat(1))
    ):
        raise UsageError(f"--json: {file} must be an ordinary file")
    partial = Path(f"{file.resolve()}.{os.getpid()}.partial")
    try:
        partial.write_text(json.dumps(report, indent=1) + "\n", encoding="utf-8")
        partial.replace(file.resolve())
    except OSError as error:
        raise UsageError(f"--json: cannot write {file}: {error.strerror}") from None
    finally:
        partial.unlink(missing_ok=True)


def open_backends(
    backends: list[Backend], newest: str, report: dict[str, Any]
) -> list[Backend]:
    """Returns the backends that load and have a device, and reports on all of them."""
    opened = []
    for backend in backends:
        try:
            backend.find_device(backends[0].description)
        except RunError as error:
            if backend.name == OURS:
                sys.exit(f"error: the plugin cannot run: {error}")
            report["missing_backends"][backend.name] = str(error)
            print(f"No {backend.name}: {error}")
            continue
        opened.append(backend)
        version = ggml_version(backend.llama)
        report["backends"][backend.name] = {
            "library": str(backend.library),
            "ggml": version,
            "device": backend.description,
        }
        print(
            f"{backend.name}: ggml {version or 'of unknown version'}, on {backend.description}"
        )
        if backend.name == VULKAN and newest not in ("", version):
            report["notes"].append(
                f"{VULKAN} is that of this llama.cpp, not Debian's newest, {newest}. That one needs a llama.cpp "
                f"built for it: --backend-llama {VULKAN}=FOLDER."
            )
            print(f"  {report['notes'][-1]}")
    return opened


def run(options: argparse.Namespace) -> int:
    rows = read_rows(options.rows_file)
    if options.list:
        for row in rows.values():
            settings = "".join(
                f"{name}={value} " for name, value in row.variables.items()
            )
            print(f"{row.name:<18} {row.model:<26} {settings}{row.command}")
        return 0
    if not (
        options.turns > 0 and options.repetitions > 0 and 0 < options.timeout < 1e6
    ):
        raise UsageError(
            "--turns, --repetitions and --timeout must be above 0, and --timeout below a million"
        )
    chosen = choose_rows(options, rows)
    if options.model:
        existing(options.model, "--model")
    report: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "backends": {},
        "missing_backends": {},
        "notes": [],
        "rows": [],
    }
    backends = open_backends(
        make_backends(options), ggml_version(options.newest_ggml), report
    )
    report["holds_cuda_context"] = hold_clock()
    save(report, options.json)
    names = [backend.name for backend in backends]
    print(
        "Rates are tokens a second, or GFLOP/s for a convolution. A ratio is ours over the peer's: above 1, anygemm is faster."
    )
    print_line(
        "", "", [(text, text) for text in names + [f"x{name}" for name in names[1:]]]
    )
    status = 0
    for row in chosen:
        model = model_of(row, options)
        runners = [one for one in backends if not row.variables or one.kind == OURS]
        results = run_row(row, model, runners, options)
        print_row(row, results, names)
        report["rows"].append(
            {
                "name": row.name,
                "model": str(model or ""),
                "command": row.command,
                "variables": row.variables,
                "results": {
                    name: asdict(result) | {"rates": result.medians()}
                    for name, result in results.items()
                },
                "speedup_over": speedups_of(results),
            }
        )
        save(report, options.json)
        if results[OURS].outcome != "timed":
            status = 1
    return status


def main() -> None:
    parser = make_parser()
    # As an exception, the signal also ends the tool that is running.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        sys.exit(run(parser.parse_args()))
    except UsageError as error:
        parser.exit(2, f"error: {error}\n")
    except OSError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


if __name__ == "__main__":
    main()
