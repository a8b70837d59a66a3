"""`anygemm tune MODEL` names the shapes that the plugin looks up, and the plugin follows their entries."""

import json
import os
import subprocess
import sys

import logits
import pytest

PROGRAM = os.environ.get("ANYGEMM_PROGRAM", logits.ROOT / "build/bin/anygemm")


class Model:
    """A tiny model on a software driver."""

    def __init__(self, folder, name, driver, level="run"):
        self.folder, self.driver = folder, driver
        self.file = folder / "model.gguf"
        # In llama.cpp a prompt's last layer does less than the others. With more layers, another has its formats.
        script = logits.ROOT / "scripts/random_model.py"
        layers = ["--layers", "4"]
        subprocess.run([sys.executable, script, name, self.file, *layers], check=True)
        self.environment = os.environ | {
            "XDG_CONFIG_HOME": str(folder),
            "ANYGEMM_DETERMINISM": level,
            "ANYGEMM_TUNING": "",
            "ANYGEMM_VALIDATION": "0",
        }

    def run(self, *command, **variables):
        done = subprocess.run(
            command,
            env=self.environment | variables,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stderr[-4000:]
        return done.stdout

    def anygemm(self, *arguments):
        command = [logits.ROOT / "scripts/with-driver", self.driver, PROGRAM]
        return json.loads(self.run(*command, *arguments, "--json"))

    def needs(self, tokens):
        flags = ["--list", "--tokens", tokens, "--context", "256"]
        shapes = self.anygemm("tune", self.file, *flags)["shapes"]
        return {each["shape"]: each["kernel"] for each in shapes}

    def bench(self, prompt, generated, **variables):
        flags = f"-p {prompt} -n {generated} -r 1 -t 1 -fa 1 --no-warmup".split()
        command = [*logits.llama_command(self.driver), "llama-bench", "-m", self.file]
        self.run(*command, *flags, **variables)

    def shaders(self):
        """Those that multiply the quantized weights for one token."""
        trace = self.folder / "trace.json"
        self.bench(0, 1, ANYGEMM_TRACE=str(trace))
        events = json.loads(trace.read_text())["traceEvents"]
        names = {event["name"] for event in events if event.get("cat") == "kernel"}
        return {name for name in names if name.endswith(("q4_k", "q6_k"))}


def assert_same_shapes(model, prompt=64):
    log = model.folder / "shapes.txt"
    model.bench(prompt, 1, ANYGEMM_SHAPE_LOG=str(log))
    logged = set(log.read_text().splitlines())
    needs = model.needs(f"1,{prompt or 1}")
    assert logged <= needs.keys()
    if model.environment["ANYGEMM_DETERMINISM"] == "portable":
        return  # There the GEMMs of a fusion may also look up their own shapes, and log none.
    # A fusion logs only the shape of its first format, though it looks up one for each.
    sizes = {shape.split(" a=")[0] for shape in logged}
    assert {shape.split(" a=")[0] for shape in needs} == sizes


# lavapipe has matrix units, and so packs. lavapipe 22 has none, and takes one token in GEMV kernels.
@pytest.mark.parametrize(
    ("name", "driver", "prompt"),
    [("tiny-llama", "lavapipe-22", 64), ("tiny-gpt-oss", "lavapipe", 0)],
)
def test_the_tuner_names_the_shapes_that_the_plugin_logs(
    tmp_path, name, driver, prompt
):
    assert_same_shapes(Model(tmp_path, name, driver), prompt)


def test_exhaustive_packing_of_a_prompt(tmp_path):
    assert_same_shapes(Model(tmp_path, "tiny-gpt-oss", "lavapipe"))


@pytest.mark.parametrize(
    ("name", "level"),
    [("tiny-qwen3moe", "run"), ("tiny-gemma", "batch"), ("tiny-gemma", "portable")],
)
def test_exhaustive_shapes(tmp_path, name, level):
    assert_same_shapes(Model(tmp_path, name, "lavapipe-22", level))


def test_the_plugin_follows_an_entry_for_each_of_those_shapes(tmp_path):
    model = Model(tmp_path, "tiny-llama", "lavapipe-22")
    assert model.shaders() == {"gemv_q4_k", "gemv_q6_k"}

    # The time is up at once, so this only starts the table.
    flags = ["--time", "0.001s", "--shape", "8x8x8", "--json"]
    command = [logits.ROOT / "scripts/with-driver", model.driver, PROGRAM, "tune"]
    subprocess.run([*command, *flags], env=model.environment, check=False)
    (table,) = (tmp_path / "anygemm").glob("tuning-*.txt")
    entries = ""
    for shape in model.needs("1"):
        if not shape.startswith("attention"):
            others = model.anygemm("plan", "--shape", shape, "--kernel", "vector")
            entries += f"{shape} | {others['kernel']} | 0.001\n"
    table.write_text(table.read_text().replace("\nend\n", f"\n{entries}end\n"))
    assert model.shaders() == {"vector_q4_k", "vector_q6_k"}
