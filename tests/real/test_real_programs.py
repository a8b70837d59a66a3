"""Debian's whisper.cpp and llama.cpp with trained models, on lavapipe and on their own CPU backend.

.ci/real-programs runs this.
"""

import os
import re
import subprocess
from pathlib import Path

import convert
import numpy as np
from llama_server import post, server

ROOT = Path(__file__).resolve().parents[2]
WHISPER = ROOT / ".deps/whisper"
# LibriVox's reading of Sense and Sensibility, which is in the public domain.
SPEECH = (
    WHISPER
    / "usr/share/pocketsphinx/test/data/librivox/sense_and_sensibility_01_austen_64kb-0870.wav"
)
PLUGIN = ROOT / "build/lib/libggml-anygemm.so"


def transcribe(model, *options):
    lavapipe = ROOT / ".deps/lavapipe"
    folders = [
        WHISPER / "libraries" / name for name in ("", "pulseaudio", "blas", "lapack")
    ] + [lavapipe / "libraries"]
    loader = [WHISPER / "ld.so", "--library-path", ":".join(map(str, folders))]
    variables = {
        "GGML_BACKEND_PATH": str(PLUGIN),
        "VK_DRIVER_FILES": str(lavapipe / "driver.json"),
        "ANYGEMM_DEVICES": "llvmpipe",
        "LP_NATIVE_VECTOR_WIDTH": "256",
    }
    done = subprocess.run(
        [
            *loader,
            WHISPER / "usr/bin/whisper-cli",
            "-m",
            model,
            "-f",
            SPEECH,
            "-t",
            "2",
            *options,
        ],
        cwd=next(
            WHISPER.glob("libraries/ggml/backends*")
        ),  # ggml finds its CPU backend there.
        env=os.environ | variables,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout.strip(), done.stderr


def test_whisper_transcribes_as_on_the_cpu(tmp_path):
    convert.write_whisper(tmp_path / "whisper.bin")
    wanted, _ = transcribe(tmp_path / "whisper.bin", "--no-gpu")
    text, log = transcribe(tmp_path / "whisper.bin")
    print(text)
    assert "using anygemm0 backend" in log
    assert "anygemm0 does not" not in log
    assert "leisure to consider" in text
    assert text == wanted


def embed(sentences, log, *options):
    with server(log, "--embeddings", "-v", *options) as address:
        reply = post(f"{address}/v1/embeddings", {"input": sentences})
    return np.array([row["embedding"] for row in reply["data"]])


def test_minilm_embeds_as_on_the_cpu_in_two_splits(tmp_path):
    model, log = tmp_path / "minilm.gguf", tmp_path / "log"
    convert.write_minilm(model)
    sentences = [
        "A man is playing a guitar.",
        "Someone strums an instrument.",
        "The tax return is due in April.",
    ]
    wanted = embed(sentences, log, "-m", model, "--device", "none")
    vectors = embed(sentences, log, "-m", model, "--device", "anygemm0")
    assert set(
        re.findall(r"graph: nodes = .*splits = (\d+)", log.read_text(errors="replace"))
    ) == {"2"}
    distance = np.linalg.norm(vectors - wanted, axis=1).max()
    print("The largest distance from the CPU's unit vectors:", distance)
    assert distance < 5e-3
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.3
