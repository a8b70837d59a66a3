"""SmolLM2 at the levels batch and portable: its logits, llama-server's answers and its perplexity.

.ci/real-programs runs this. The server and the perplexity take a GPU, and so ANYGEMM_TEST_GPU=1.
"""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import logits
import pytest
from llama_server import post, server

LEVELS = ["batch", "portable"]
TEXT = Path("/usr/share/common-licenses/GPL-3")
on_gpu = pytest.mark.skipif(
    not logits.ON_GPU, reason="it would take hours on a software driver"
)


@pytest.fixture(scope="module")
def model():
    path = logits.ROOT / ".deps/models/smollm2-q4_0.gguf"
    if not path.exists():
        import convert  # A machine that is given the file needs none of its packages.

        path.parent.mkdir(exist_ok=True)
        convert.write_smollm(path.with_suffix(".partial"))
        path.with_suffix(".partial").replace(path)
    return path


@pytest.mark.parametrize("driver", logits.DRIVERS)
def test_portable_logits_have_the_committed_hash(model, driver):
    cases = [(model, schedule, "f16") for schedule in ("prompt", "singles")]
    assert (
        logits.hashes("portable", 6, cases, driver)
        == [logits.HASHES["smollm2-q4_0", "f16"]] * 2
    )


def complete(address, prompt, count):
    request = {
        "prompt": prompt,
        "n_predict": count,
        "temperature": 0,
        "n_probs": 5,
        "ignore_eos": True,
        "cache_prompt": False,
    }
    return post(f"{address}/completion", request)


def log_probabilities(answer):
    return [
        [(each["id"], each["logprob"]) for each in step["top_logprobs"]]
        for step in answer["completion_probabilities"]
    ]


@on_gpu
@pytest.mark.parametrize(
    "slots", [[], ["--parallel", "16", "--kv-unified"]], ids=["default", "sixteen"]
)
@pytest.mark.parametrize("level", ["run", *LEVELS])
def test_an_answer_does_not_depend_on_the_other_requests(model, tmp_path, level, slots):
    text = TEXT.read_text()
    own = text[:22000]
    others = [
        text[700 * number : 700 * number + 21000 + 150 * number]
        for number in range(1, 16)
    ]
    with server(
        tmp_path / "log", "-m", model, "-c", "98304", *slots, ANYGEMM_DETERMINISM=level
    ) as address:
        alone = complete(address, own, 24)
        with ThreadPoolExecutor(16) as pool:
            answers = list(
                pool.map(
                    lambda prompt: complete(address, prompt, 24),
                    [*others[:7], own, *others[7:]],
                )
            )
    assert min(answer["tokens_evaluated"] for answer in answers) > 4096
    assert len(log_probabilities(alone)) == 24
    assert (log_probabilities(answers[7]) == log_probabilities(alone)) == (
        level != "run"
    )


@on_gpu
@pytest.mark.parametrize("level", LEVELS)
def test_speculative_decoding_changes_no_token(model, tmp_path, level):
    prompts = [
        "Write a long story about a lighthouse keeper.\n",
        TEXT.read_text()[:22000],
    ]
    # The draft is the same model with a coarse cache, so some of its tokens are rejected.
    draft = [
        "--spec-type",
        "draft-simple",
        "-md",
        model,
        "-ctkd",
        "q4_0",
        "--spec-draft-n-max",
        "7",
    ]
    answers = []
    for options in [], draft:
        with server(
            tmp_path / "log", "-m", model, *options, ANYGEMM_DETERMINISM=level
        ) as address:
            answers.append(
                [
                    post(
                        f"{address}/completion",
                        {
                            "prompt": prompt,
                            "n_predict": 200,
                            "temperature": 0,
                            "ignore_eos": True,
                        },
                    )
                    for prompt in prompts
                ]
            )
    for plain, speculative in zip(*answers):
        timings = speculative["timings"]
        print(
            level,
            timings["draft_n_accepted"],
            "of",
            timings["draft_n"],
            "drafted tokens were accepted",
        )
        assert 0 < timings["draft_n_accepted"] < timings["draft_n"]
        assert speculative["content"] == plain["content"]


def perplexity(model, device, level="run"):
    done = subprocess.run(
        [
            *logits.llama_command(),
            "llama-perplexity",
            "-m",
            model,
            "-f",
            TEXT,
            "-c",
            "512",
            "-t",
            "4",
            "--device",
            device,
        ],
        env=os.environ | {"ANYGEMM_DETERMINISM": level, "ANYGEMM_PRECOMPILE": "0"},
        capture_output=True,
        text=True,
        check=True,
    )
    return float(
        re.search(r"Final estimate: PPL = ([\d.]+)", done.stdout + done.stderr)[1]
    )


@on_gpu
def test_perplexity_is_that_of_the_cpu(model, tmp_path):
    """The CPU rounds activations to 8 bits beside quantized weights, as portable does and batch does not."""
    expanded = tmp_path / "f32.gguf"
    subprocess.run(
        [
            *logits.llama_command(),
            "llama-quantize",
            "--allow-requantize",
            model,
            expanded,
            "f32",
        ],
        capture_output=True,
        check=True,
    )
    wanted = {
        "batch": perplexity(expanded, "none"),
        "portable": perplexity(model, "none"),
    }
    found = {level: perplexity(model, "anygemm0", level) for level in LEVELS}
    print("Perplexity on the CPU:", wanted, "and on the GPU:", found)
    assert found == pytest.approx(wanted, rel=0.005)
