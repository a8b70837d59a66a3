"""Runs llama.cpp's benchmark tools with one ggml backend loaded, and reads the rates that they print."""

import ctypes
import json
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from convolutions import Convolution

CONVOLUTION = "convolution"
TOOLS = ("llama-bench", "llama-batched-bench", CONVOLUTION)
# llama-bench's own warm-up is too short: with experts, the first two repetitions run at a third of the rate.
DISCARDED_REPETITIONS = 2

Rates = dict[str, list[float]]  # Tokens or GFLOP a second, by the name of the test.


class RunError(Exception):
    """A tool gave no result. The outcome is "failed" or "timed out"."""

    def __init__(self, message: str, outcome: str = "failed") -> None:
        super().__init__(message)
        self.outcome = outcome


def hold_clock() -> bool:
    """Opens a CUDA context on the first GPU, if there is one, until this process ends.

    Under Vulkan alone, NVIDIA's driver lowers the clock while llama-bench restores a deep context between
    repetitions, and the next prompt runs at half its rate. A CUDA backend's context prevents that, so all sides get one.
    """
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    context = ctypes.c_void_p()
    return not (
        cuda.cuInit(0) or cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    )


def ggml_version(folder: Path) -> str:
    """Returns the version of the ggml in a folder of llama.cpp or of Debian's packages, or "" if none shows."""
    prefix = "libggml-base.so."
    files = [*folder.glob(f"{prefix}*.*.*"), *folder.glob(f"libraries/{prefix}*.*.*")]
    return files[-1].name.removeprefix(prefix) if files else ""


@dataclass
class Backend:
    name: str
    library: Path
    llama: Path  # Debian's packages as scripts/llama unpacks them, or the bin folder of a build.
    timeout: float
    variables: dict[str, str]
    # The rest is known after find_device.
    kind: str = ""  # As ggml calls the backend, such as anygemm, Vulkan or CUDA.
    device: str = ""
    description: str = ""

    def start(
        self, tool: str, arguments: list[str], variables: dict[str, str]
    ) -> subprocess.CompletedProcess[str]:
        command = [str(self.llama / tool)]
        if (self.llama / "bin/ld.so").exists():
            # Debian's programs need the C library that was unpacked with them.
            folders = [
                f"{self.llama}/libraries",
                f"{self.llama}/libraries/llama",
                os.environ.get("ANYGEMM_GGML_LIBRARY_PATH"),
                os.environ.get("LD_LIBRARY_PATH"),
            ]
            tests = self.llama.glob(f"usr/libexec/*/llama.cpp-tests/{tool}")
            command = [
                f"{self.llama}/bin/ld.so",
                "--library-path",
                ":".join(filter(None, folders)),
                str(next(tests, f"{self.llama}/usr/bin/{tool}")),
            ]
        variables = variables | {"GGML_BACKEND_PATH": str(self.library)}
        try:
            done = subprocess.run(
                command + arguments,
                env=os.environ | self.variables | variables,
                # ggml also loads any backend that lies in the current folder.
                cwd=self.llama,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=self.timeout,
                check=False,
            )
        except subprocess.TimeoutExpired:
            message = f"{tool} did not end within {self.timeout:g} s"
            raise RunError(message, "timed out") from None
        except OSError as error:
            raise RunError(f"cannot start {command[0]}: {error.strerror}") from None
        if done.returncode != 0:
            raise RunError(f"{tool} ended with status {done.returncode}: {tail(done)}")
        return done

    def find_device(self, wanted: str) -> None:
        """Chooses the device with that description, or else the first. Without one llama.cpp would use the CPU."""
        done = self.start("llama-bench", ["--list-devices"], {})
        path = re.escape(str(self.library))
        loaded = re.search(
            rf"loaded (\S+) backend from {path}$", done.stderr, re.MULTILINE
        )
        if not loaded:
            raise RunError(
                f"llama.cpp with ggml {ggml_version(self.llama)} did not load {self.library}. If that was built "
                f"for another ggml, name its own llama.cpp by --backend-llama. The log ends: {tail(done)}"
            )
        self.kind = loaded[1]
        pattern = rf"^ +({re.escape(self.kind)}\d*): (.*) \(\d+ MiB"
        devices = re.findall(pattern, done.stdout, re.MULTILINE)
        if not devices:
            raise RunError(f"the {self.kind} backend offers no device: {tail(done)}")
        self.device, self.description = min(devices, key=lambda one: one[1] != wanted)

    def measure(
        self,
        model: Path | None,
        command: list[str],
        variables: dict[str, str],
        repetitions: int,
    ) -> Rates:
        """Runs one process. With no repetitions it only warms up, and returns the rates that it saw first."""
        tool, *arguments = command
        if tool == CONVOLUTION:
            return self.measure_convolutions(arguments, variables)
        common = ["-m", str(model), "-dev", self.device]
        if tool == "llama-bench":
            common += ["-o", "jsonl", "-r", str(DISCARDED_REPETITIONS + repetitions)]
        else:
            common += ["--output-format", "jsonl", "-ngl", "999"]
            # This tool may exit before its logging thread has printed the last result. So the first
            # number of sequences is run again at the end, and the second result for it is ignored.
            if again := re.search(r"-npl (\d+)", " ".join(arguments)):
                arguments += ["-npl", again[1]]
        done = self.start(tool, common + arguments, variables)
        rates: Rates = {}
        try:
            for line in done.stdout.splitlines():
                if line.startswith("{"):
                    test, samples = read_result(line, is_warm=repetitions > 0)
                    if test in rates and tool == "llama-bench":
                        raise RunError(f"the row has two tests called {test}: split it")
                    rates.setdefault(test, samples)
        except (ValueError, KeyError) as error:
            raise RunError(f"the output of {tool} cannot be read: {error!r}") from None
        if not rates:
            raise RunError(f"{tool} printed no result: {tail(done)}")
        return rates

    def measure_convolutions(
        self, shapes: list[str], variables: dict[str, str]
    ) -> Rates:
        """test-backend-ops warms each up, and then repeats it for a second."""
        convolutions = [Convolution.parse(shape) for shape in shapes]
        with tempfile.NamedTemporaryFile("w") as file:
            file.write("".join(one.test_lines() for one in convolutions))
            file.flush()
            arguments = [
                "perf",
                "-b",
                self.device,
                "-o",
                "CONV_2D",
                "--test-file",
                file.name,
            ]
            done = self.start("test-backend-ops", arguments, variables)
        times = re.findall(r"([\d.]+) us/run", done.stdout)
        if len(times) != len(convolutions):
            raise RunError(
                f"test-backend-ops timed {len(times)} of {len(convolutions)} convolutions: {tail(done)}"
            )
        return {
            shape: [one.flops / float(time) / 1e3]
            for shape, one, time in zip(shapes, convolutions, times, strict=True)
        }


def read_result(line: str, *, is_warm: bool) -> tuple[str, list[float]]:
    result = json.loads(line)
    if "speed_tg" in result:
        return f"tg{result['tg']} x {result['pl']} @ d{result['pp']}", [
            result["speed_tg"]
        ]
    parts = {"pp": result["n_prompt"], "tg": result["n_gen"]}
    test = "+".join(f"{kind}{tokens}" for kind, tokens in parts.items() if tokens)
    if result["n_depth"]:
        test += f" @ d{result['n_depth']}"
    samples = result["samples_ts"]
    return test, samples[DISCARDED_REPETITIONS:] if is_warm else samples[:1]


def tail(done: subprocess.CompletedProcess[str]) -> str:
    """Returns the end of a tool's log, without ggml's notes on where it looked for backends."""
    noise = re.compile(r"failed to enumerate|load_backend: loaded|^\s*$")
    lines = [line for line in done.stderr.splitlines() if not noise.search(line)]
    return " | ".join(list(dict.fromkeys(lines))[-4:]) or "no message"
