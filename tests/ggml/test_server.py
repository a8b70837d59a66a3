"""llama-server on loopback: a request that overflows the cache spoils no other."""

import http.client
import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import gguf
import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
WIDTH, HEADS, LAYERS = 128, 2, 2
WORDS = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
OUTLIER, LARGE = WORDS.index("<0x21>"), WORDS.index("<0x23>")
LETTERS = [WORDS.index(f"<0x{byte:02X}>") for byte in b"abcdefghijklmnopqrstuvwxyz"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Two tokens have a channel of their own, which takes them beyond f16's range.

    OUTLIER overflows the cache. LARGE has a large activation before an f16 matrix.
    """
    path = tmp_path_factory.mktemp("model") / "outlier.gguf"
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(LAYERS)
    writer.add_context_length(512)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDTH)
    writer.add_head_count(HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(WORDS)
    writer.add_token_scores([0.0] * len(WORDS))
    kinds = gguf.TokenType
    writer.add_token_types(
        [kinds.UNKNOWN, kinds.CONTROL, kinds.CONTROL] + [kinds.BYTE] * 256
    )

    random = np.random.default_rng(1)

    def matrix(rows):
        return random.normal(0, WIDTH**-0.5, (rows, WIDTH)).astype(np.float32)

    ones = np.ones(WIDTH, np.float32)
    tensors = {
        "token_embd": matrix(len(WORDS)),
        "output_norm": ones,
        "output": matrix(len(WORDS)),
    }
    for layer in range(LAYERS):
        for name in ("attn_norm", "ffn_norm"):
            tensors[f"blk.{layer}.{name}"] = ones
        for name in ("q", "k", "v", "output"):
            tensors[f"blk.{layer}.attn_{name}"] = matrix(WIDTH)
        for name in ("gate", "up", "down"):
            tensors[f"blk.{layer}.ffn_{name}"] = matrix(WIDTH)
    tensors["token_embd"][:, :2] = 0
    tensors["token_embd"][OUTLIER, 0] = tensors["token_embd"][LARGE, 1] = 1
    tensors["blk.0.attn_v"][:, 0] = 1e9
    tensors["blk.0.attn_output"][1] = 0
    tensors["blk.0.ffn_gate"][0, 1] = tensors["blk.0.ffn_up"][0, 1] = 1000
    tensors["blk.0.ffn_down"] = tensors["blk.0.ffn_down"].astype(np.float16)
    for name, values in tensors.items():
        writer.add_tensor(f"{name}.weight", values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def ask(port, path, body=None):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=900)
    try:
        connection.request("POST" if body else "GET", path, body and json.dumps(body))
        response = connection.getresponse()
        return response.status, json.load(response)
    finally:
        connection.close()


def is_ready(port):
    try:
        return ask(port, "/health")[0] == 200
    except ConnectionError:
        return False


@contextmanager
def server(model, log, options):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [
        *(ROOT / "scripts/llama", "--plugin", os.environ["ANYGEMM_PLUGIN"]),
        *("--driver", "lavapipe", "llama-server", "-m", model, "--offline"),
        *f"--host 127.0.0.1 --port {port} --device anygemm0 -ngl 99 -c 256 -t 1".split(),
        *f"--parallel 2 --kv-unified --cache-ram 0 --no-warmup --fit off {options}".split(),
    ]
    with (
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT) as process,
    ):
        try:
            while not is_ready(port):
                assert process.poll() is None, log.read_text(errors="replace")
                time.sleep(0.1)
            yield port
        finally:
            process.kill()


def complete(port, prompt, slot, count=3):
    """The tokens, and the logarithms of their probabilities."""
    status, answer = ask(
        port,
        "/completion",
        {
            "prompt": prompt,
            "id_slot": slot,
            "n_predict": count,
            "temperature": 0,
            "n_probs": 1,
            "cache_prompt": False,
            # Other bytes would be held back as parts of a character.
            "logit_bias": [[letter, 100] for letter in LETTERS],
        },
    )
    assert status == 200, answer
    steps = answer["completion_probabilities"]
    return [step["id"] for step in steps], [step["logprob"] for step in steps]


@pytest.mark.parametrize("options", ["-fa on", "-fa on -ctk q8_0 -ctv q8_0", "-fa off"])
def test_an_outlier_token_spoils_no_later_request(model, tmp_path, options):
    short, long = LETTERS[:3], LETTERS[:20]
    with server(model, tmp_path / "log", options) as port:
        # The other slot comes first, while the outlier's sequence is still in the cache.
        requests = [(long, 1), (short, 1), (long, 0), (short, 0)]
        unspoilt = [complete(port, *request) for request in requests]

        _, own = complete(port, [*LETTERS[:24], LARGE, *LETTERS], 0, count=1)
        assert own != [None], "a large activation overflowed a GEMM"
        _, own = complete(port, [*LETTERS[:24], OUTLIER, *LETTERS], 0, count=1)
        assert own == [None], "the outlier did not overflow the cache"

        for request, (tokens, logarithms) in zip(requests, unspoilt, strict=True):
            found_tokens, found_logarithms = complete(port, *request)
            assert found_tokens == tokens
            # A sequence may get other cells than before, which changes the order of its sums.
            assert found_logarithms == pytest.approx(logarithms, abs=2e-2)
