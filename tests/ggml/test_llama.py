"""Debian's llama.cpp, unmodified, with the plugin on the software drivers."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def llama(*arguments, driver="lavapipe", **variables):
    command = [
        ROOT / "scripts/llama",
        "--plugin",
        os.environ["ANYGEMM_PLUGIN"],
        "--driver",
        driver,
    ]
    done = subprocess.run(
        [*command, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env={**os.environ, **variables},
        text=True,
        errors="replace",
        check=False,
    )
    output = re.sub(r"\x1b\[[0-9;]*m", "", done.stdout)
    assert done.returncode == 0, output[-4000:]
    assert "VUID-" not in output
    return output


def splits_in(output):
    return {
        int(count)
        for count in re.findall(r"graph: nodes = [^\n]*splits = (\d+)", output)
    }


# Each distinct kernel takes a software driver a second or more to compile, so these are few and small.
SMALL = r"^(?!.*[\[,=]\d{4})"
OPERATIONS = [
    ("lavapipe", "ADD,DIV,SCALE,CLAMP,SWIGLU,CONT", SMALL + "(?!.*f16)", 100),
    ("lavapipe", "SET_ROWS,GET_ROWS", SMALL + r".*type(_dst)?=(f16|q8_0|q5_1),", 30),
    (
        "lavapipe",
        "ROPE,ROPE_SET_ROWS",
        SMALL + r".*type=f32,ne_a=\[(128,32|80,32),",
        30,
    ),
    ("lavapipe", "SOFT_MAX,TOPK_MOE,MOE_REDUCE,SUM_ROWS,RMS_NORM", SMALL, 200),
    (
        "lavapipe",
        "FLASH_ATTN_EXT",
        r"hsk=64,hsv=64,nh=4,nr23=\[4,1\],kv=512,nb=(1|32),mask=1,.*_K=(f16|q8_0)",
        20,
    ),
    (
        "swiftshader",
        "FLASH_ATTN_EXT",
        r"hsk=72,hsv=72,nh=4,nr23=\[1,1\],kv=113,nb=3,mask=1,.*_K=f16",
        4,
    ),
    ("lavapipe", "GATED_DELTA_NET", "head_size=(16|32),", 10),
    ("swiftshader", "GATED_DELTA_NET", r"head_size=16,", 2),
    ("lavapipe", "SSM_SCAN,SSM_CONV,RWKV_WKV6,RWKV_WKV7,GATED_LINEAR_ATTN", ".", 70),
    ("lavapipe", "LIGHTNING_INDEXER", r"kv=\d{1,2},.*type_K=b?f16", 8),
    (
        "lavapipe",
        "DSV4_HC_.*,ADD_ID,CUMSUM,SOLVE_TRI,TRI,DIAG.*,FILL,ARANGE,TIMESTEP_EMBEDDING",
        ".",
        120,
    ),
    ("lavapipe", "POOL_.*,UPSCALE,PAD.*,ROLL,ACC,SET,CONCAT,REPEAT", SMALL, 600),
    (
        "lavapipe",
        "SUM,MEAN,GROUP_NORM,L2_NORM,ARGMAX,TOP_K,ARGSORT",
        r"^(?!.*\d{5})",
        400,
    ),
    ("lavapipe", "CONV_.*,COL2IM_1D", r"^(?!.*\d{3})", 700),
    ("lavapipe", "IM2COL,IM2COL_3D,OUT_PROD", SMALL + "(?!.*p0=0,p1=0,p2)", 1500),
    ("lavapipe", "ROPE,ROPE_BACK", r"type=f32.*mode=(8|24|40),.*fs=1.0.*ff=0", 20),
    (
        "lavapipe",
        "ABS,SGN,NEG,STEP,X?I?ELU,GELU.*,HARD.*,EXP.*,SOFTPLUS,FLOOR,CEIL,ROUND,TRUNC,SQRT?,LOG,SIN,COS,LEAKY_RELU,GEGLU_.*,SWIGLU_.*",
        "type=f32",
        120,
    ),
    ("lavapipe", "FLASH_ATTN_EXT", r"hsk=65,hsv=67,.*kv=113,", 2),
    (
        "lavapipe-22",
        "MUL_MAT",
        r"type_a=q[45]_1,type_b=f32,m=16,n=1,k=256,bs=\[1,1\],nr=\[1,1\]",
        2,
    ),
    (
        "swiftshader",
        "MUL_MAT",
        r"type_a=(f16|q4_K),type_b=f32,m=16,n=[18],k=256,bs=\[[23],[23]\]",
        10,
    ),
    (
        "swiftshader",
        "MUL_MAT_ID",
        r"type_a=q4_[K1],type_b=f32,n_mats=4,n_used=2,b=.,m=512,n=1,",
        4,
    ),
]


@pytest.mark.parametrize(
    ("driver", "operations", "cases", "least"),
    OPERATIONS,
    ids=[f"{row[1][:40]}-{row[0]}" for row in OPERATIONS],
)
def test_operations_agree_with_the_cpu(driver, operations, cases, least):
    output = llama(
        "test-backend-ops",
        "-b",
        "anygemm0",
        "-o",
        operations,
        "-p",
        cases,
        driver=driver,
    )
    # It reports success even when nothing ran.
    passed, run = map(int, re.search(r"(\d+)/(\d+) tests passed", output).groups())
    assert passed == run >= least


def whole_models_that_agree_with_the_cpu(families, **options):
    output = llama(
        "test-llama-archs",
        "-a",
        f"^({families})$",
        "-b",
        "anygemm0",
        "-s",
        "1",
        "-v",
        "4",
        ANYGEMM_VALIDATION="0",
        **options,
    )
    assert "anygemm0 KV buffer" in output
    return int(re.search(r"all (\d+) test\(s\) passed", output)[1])


def test_whole_models_agree_with_the_cpu():
    families = (
        "llama|qwen3moe|qwen3next|gemma3|gpt-oss|deepseek2|jamba|rwkv7|bloom|phi3"
    )
    assert whole_models_that_agree_with_the_cpu(families) >= 9


def test_portable_models_agree_with_the_cpu():
    assert (
        whole_models_that_agree_with_the_cpu(
            "gpt-oss", driver="lavapipe-22", ANYGEMM_DETERMINISM="portable"
        )
        == 1
    )


def test_exhaustive_models_agree_with_the_cpu():
    assert whole_models_that_agree_with_the_cpu(".*") >= 131


def test_the_manual_lists_the_families_that_run_in_two_splits(tmp_path):
    llama("test-llama-archs", "-s", "1", "-o", tmp_path)
    splits = {}
    for model in tmp_path.iterdir():
        output = llama(
            "llama-fit-params",
            "-m",
            model,
            "-v",
            "-ngl",
            "99",
            "-dev",
            "anygemm0",
            ANYGEMM_VALIDATION="0",
        )
        splits.setdefault(model.stem.rsplit("-", 1)[0], set()).update(splits_in(output))
        model.unlink()
    whole = sorted(family for family, counts in splits.items() if counts == {2})
    print("These run whole:", ", ".join(whole))
    manual = (ROOT / "docs/llama.md").read_text()
    listed = re.search(r"## Models\n.*?```text\n(.*?)```", manual, re.DOTALL)[1]
    # Debian's llama.cpp gains and loses families.
    assert set(listed.replace(",", " ").split()) & splits.keys() <= set(whole)
    assert len(whole) >= len(splits) - 4 >= 115


@pytest.mark.parametrize("shape", ["tiny-qwen3.5", "tiny-gpt-oss", "tiny-gemma"])
def test_each_random_model_runs_in_two_splits(tmp_path, shape):
    model = tmp_path / "model.gguf"
    subprocess.run(
        [sys.executable, ROOT / "scripts/random_model.py", shape, model], check=True
    )
    output = llama(
        "llama-fit-params", "-m", model, "-v", "-ngl", "99", "-dev", "anygemm0"
    )
    assert splits_in(output) == {2}
    assert "does not support" not in output


@pytest.mark.parametrize("mix", ["q3_k", "iq2_m"])
def test_small_formats_stay_on_the_device(tmp_path, mix):
    model = tmp_path / "model.gguf"
    script = ROOT / "scripts/random_model.py"
    subprocess.run(
        [sys.executable, script, "tiny-llama", model, "--format", mix], check=True
    )
    output = llama(
        "llama-fit-params", "-m", model, "-v", "-ngl", "99", "-dev", "anygemm0"
    )
    assert splits_in(output) == {2}
    assert "does not support" not in output


def test_layers_spread_over_two_drivers(tmp_path):
    model = tmp_path / "model.gguf"
    subprocess.run(
        [sys.executable, ROOT / "scripts/random_model.py", "tiny-llama", model],
        check=True,
    )
    output = llama(
        *(
            "llama-bench",
            "-m",
            model,
            "-p",
            "0",
            "-n",
            "2",
            "-r",
            "1",
            "-t",
            "1",
            "-ts",
            "1/2",
            "-v",
        ),
        driver="lavapipe-22,swiftshader",
    )
    assert re.search(r"anygemm0 KV buffer.*anygemm1 KV buffer", output, re.DOTALL)
    assert splits_in(output) == {3}
    assert "tg2" in output


def test_models_with_state_and_sparse_attention_pass_the_validation_layers():
    output = llama(
        "test-llama-archs",
        "-a",
        "^(qwen35|deepseek32|mamba2)$",
        "-b",
        "anygemm0",
        "-s",
        "1",
    )
    assert "all 3 test(s) passed" in output


def test_a_software_driver_is_offered_only_when_it_is_named():
    output = llama("llama-bench", "--list-devices", ANYGEMM_DEVICES="")
    assert "anygemm0" not in output
    assert "only if ANYGEMM_DEVICES names it" in output


@pytest.mark.parametrize("names", ["swiftshader,LLVMpipe", " SwiftShader , llvmpipe "])
def test_devices_are_named_in_any_case_and_with_spaces(names):
    output = llama(
        "llama-bench",
        "--list-devices",
        driver="lavapipe,swiftshader",
        ANYGEMM_DEVICES=names,
    )
    assert re.search(r"anygemm0: SwiftShader.*anygemm1: llvmpipe", output, re.DOTALL)


def test_a_device_that_does_not_exist_is_named():
    output = llama("llama-bench", "--list-devices", ANYGEMM_DEVICES="llvmpipe,Voodoo")
    assert "ANYGEMM_DEVICES names 'Voodoo'" in output
    assert "anygemm0" not in output
