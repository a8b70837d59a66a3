"""`anygemm plan --shape`, for saved devices."""

from pathlib import Path

import pytest

DEVICES = Path(__file__).parents[1] / "fixtures" / "devices"
PROMPT = "attention 512x16384 heads=32/8 dims=128x128 k=q8_0 mask=given"


def plan_for(shape, *flags, device="nvidia-h100"):
    return [
        "plan",
        "--shape",
        shape,
        "--device-file",
        DEVICES / f"{device}.json",
        *flags,
    ]


@pytest.mark.parametrize("device", ["nvidia-h100", "baseline"])
def test_an_attention_has_a_plan_and_others_that_can_be_forced(anygemm, device):
    chosen = anygemm.report(*plan_for(PROMPT.upper(), device=device))
    assert (chosen["shape"], chosen["problem"]) == (PROMPT, None)
    names = ("queries", "keys", "key_heads", "k_type", "v_type", "has_mask")
    found = [chosen["attention"][name] for name in names]
    assert found == [512, 16384, 8, "q8_0", "f16", True]
    assert chosen["passes"][0]["workgroups"] > 0 and chosen["slices"] == 1

    text = anygemm.output(*plan_for(PROMPT, device=device))
    assert "512 queries over 16384 keys, 32 heads on 8 key heads" in text
    assert all(one["kernel"] in text for one in [chosen, *chosen["others"]])

    last = chosen["others"][-1]
    typed = f" {last['kernel'].upper()} "
    forced = anygemm.report(*plan_for(PROMPT, "--kernel", typed, device=device))
    assert (forced["kernel"], forced["tile"]) == (last["kernel"], last["tile"])
    assert forced["others"][0]["kernel"] == chosen["kernel"]


def test_limits_cut_an_attention_and_keep_its_kernel(anygemm):
    shape = PROMPT.replace("16384", "131072")
    whole = anygemm.report(*plan_for(shape))
    cut = anygemm.report(*plan_for(shape, "--time-budget", "2ms"))
    assert cut["slices"] > 1 and cut["longest_slice_seconds"] <= 0.002
    assert "slices" in anygemm.output(*plan_for(shape, "--time-budget", "2ms"))
    slow = anygemm.report(*plan_for(shape, "--load-limit", "25%"))
    assert slow["estimated_seconds"] > whole["estimated_seconds"]
    limit = whole["workspace_bytes"] // 2
    small = anygemm.report(*plan_for(shape, "--workspace-limit", limit))
    assert 0 < small["workspace_bytes"] <= limit
    assert {plan["kernel"] for plan in (cut, slow, small)} == {whole["kernel"]}


def test_a_gemm_has_the_same_plan_by_its_shape(anygemm):
    by_sizes = anygemm.report(
        *("plan", 4096, 32, 4096, "--a-format", "q4_k", "--pack", "--trans-b"),
        *("--device-file", DEVICES / "nvidia-h100.json"),
    )
    by_shape = anygemm.report(*plan_for(by_sizes["shape"]))
    assert by_shape["attention"] is None
    assert all(by_shape[name] == by_sizes[name] for name in ("shape", "kernel"))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["plan"], "M, N and K, or --shape"),
        (["plan", 8, 8], "M, N and K, or --shape"),
        (["plan", *PROMPT.split()[:3]], "in quotes after --shape"),
        (plan_for(PROMPT, 8, 8, 8), "excludes"),
        (plan_for(PROMPT, "--determinism", "batch"), "excludes"),
        (plan_for(""), "shape such as"),
        (plan_for("attention 1x16,384 heads=8 dims=64"), "digits alone"),
        (plan_for("attention 1x8 heads=8/3 dims=64"), "key_heads"),
        (plan_for(PROMPT, "--kernel", "vector"), "not the name of an attention kernel"),
        (plan_for(PROMPT, "--kernel", "matrix", device="baseline"), "that family"),
        (plan_for(PROMPT, "--workspace-limit", 1), "needs at least"),
        (plan_for(PROMPT, "--load-limit", 0), "--load-limit"),
    ],
)
def test_bad_input_is_refused(anygemm, arguments, words):
    assert words in anygemm.refuses(*arguments)
