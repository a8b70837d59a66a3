"""Quantized weights. ggml's formats are held to the `gguf` package, or to ggml itself."""

import contextlib
import os
import re
import subprocess
import sys
from pathlib import Path

import gguf
import numpy as np
import pytest
from conftest import GGML_FORMATS

K = 512


# Their number, and the weights and bytes of a block.
UNKNOWN_TO_GGUF = {"q1_0": (41, 128, 18), "q2_0": (42, 64, 18)}


def kind_of(name):
    return gguf.GGMLQuantizationType[name.upper()]


def facts_of(name):
    return UNKNOWN_TO_GGUF.get(name) or (
        kind_of(name).value,
        *gguf.GGML_QUANT_SIZES[kind_of(name)],
    )


def through_ggml(name, given, columns, *decoder):
    folder = Path(os.environ.get("ANYGEMM_GGML_LIBRARIES", ""))
    if not (folder / "libggml-base.so").exists():
        pytest.skip(f"{name} needs ANYGEMM_GGML_ROOT")
    loader = [next(folder.glob("ld-linux*.so.*")), "--library-path", folder]
    script = [sys.executable, Path(__file__).with_name("ggml_codec.py")]
    arguments = [
        folder / "libggml-base.so",
        facts_of(name)[0],
        len(given),
        columns,
        *decoder,
    ]
    done = subprocess.run(
        list(map(str, loader + script + arguments)),
        input=given.tobytes(),
        capture_output=True,
        check=True,
    )
    return np.frombuffer(done.stdout, "f4" if decoder else "u1").reshape(len(given), -1)


def decoded(blocks, name):
    if name in UNKNOWN_TO_GGUF:
        _, length, size = facts_of(name)
        return through_ggml(
            name, blocks, blocks.shape[1] // size * length, f"dequantize_row_{name}"
        )
    with np.errstate(all="ignore"):
        return gguf.dequantize(blocks, kind_of(name))


def random_rows(name, rows, keep):
    """Random bytes, without the blocks that have a weight which `keep` rejects."""
    _, length, size = facts_of(name)
    count = rows * K // length
    blocks = np.random.default_rng(2).integers(0, 256, (4 * count, size), "u1")
    return blocks[keep(decoded(blocks, name)).all(axis=1)][:count].reshape(rows, -1)


def quantized(weights, name):
    """By `gguf` where it has a quantizer, and otherwise by ggml's library."""
    if name not in UNKNOWN_TO_GGUF:
        with contextlib.suppress(NotImplementedError):
            return gguf.quantize(weights, kind_of(name))
    return through_ggml(name, weights, K)


def model_weights(rows):
    return 0.02 * np.random.default_rng(3).standard_t(5, (rows, K)).astype("f4")


def weights_seen(anygemm, blocks, name, *flags):
    return anygemm.multiply(blocks, np.eye(K, dtype="f4"), "--a-format", name, *flags)


@pytest.mark.parametrize("name", GGML_FORMATS)
def test_random_bytes_decode_as_gguf_decodes_them(anygemm, name):
    blocks = random_rows(name, 256, np.isfinite)
    found = weights_seen(anygemm, blocks, name, "--device", "cpu")
    np.testing.assert_array_equal(found, decoded(blocks, name), strict=True)


@pytest.mark.parametrize("name", GGML_FORMATS)
def test_quantized_weights_decode_as_gguf_decodes_them(anygemm, name):
    weights = model_weights(64)
    blocks = quantized(weights, name)
    found = weights_seen(anygemm, blocks, name.upper(), "--device", "cpu")
    np.testing.assert_array_equal(found, decoded(blocks, name), strict=True)
    _, length, size = facts_of(name)
    most_error = 0.15 if 8 * size / length > 4 else 0.95
    assert np.linalg.norm(found - weights) < most_error * np.linalg.norm(weights)


@pytest.mark.parametrize(
    "name", ["iq1_s", "iq2_xxs", "iq2_xs", "iq2_s", "iq3_xxs", "iq3_s"]
)
def test_every_entry_of_a_codebook_is_ggmls(name):
    kind = getattr(gguf.quants, name.upper())
    kind.init_grid()
    theirs = kind.grid[0, 0]
    folder = Path(__file__).parents[2] / "shaders" / "formats" / "codebooks"
    text = (folder / f"{name.replace('iq1_s', 'iq1')}.inc").read_text()
    entries = np.array(
        [int(word, 16) for word in re.findall(r"0x(\w{8})u", text)], "<u4"
    ).view("<u2")
    bits = 16 // theirs.shape[1]
    digits = entries[:, None] >> np.arange(0, 16, bits) & (1 << bits) - 1
    np.testing.assert_array_equal(np.unique(theirs)[digits], theirs)


def fp8_values(name):
    """By the OCP 8-bit floating point specification, for each byte."""
    fraction_bits, bias = {"fp8_e4m3": (3, 7), "fp8_e5m2": (2, 15)}[name]
    exponent, fraction = np.divmod(np.arange(128), 2**fraction_bits)
    sizes = np.ldexp(
        (exponent > 0) + fraction / 2**fraction_bits, np.maximum(exponent, 1) - bias
    )
    sizes[127 if name == "fp8_e4m3" else 124 :] = np.nan
    assert np.nanmax(sizes) == {"fp8_e4m3": 448, "fp8_e5m2": 57344}[name]
    return np.concatenate([sizes, -sizes])


@pytest.mark.parametrize(
    "flags", [["--device", "cpu"], pytest.param([], marks=pytest.mark.device)]
)
@pytest.mark.parametrize(
    ("name", "scales_shape", "block"),
    [
        ("fp8_e4m3", (), (200, K)),
        ("FP8_E4M3", (2, 4), (128, 128)),
        ("fp8_e5m2", (200,), (1, K)),
        ("fp8_e5m2", (1, 1), (200, K)),
    ],
)
def test_fp8_has_a_scale_for_a_tensor_a_row_or_a_block(
    anygemm, tmp_path, name, scales_shape, block, flags
):
    values, random = fp8_values(name.lower()), np.random.default_rng(4)
    codes = random.choice(np.flatnonzero(np.isfinite(values)), (200, K)).astype("u1")
    scales = np.asarray(random.uniform(1e-4, 1e-3, scales_shape), "f4")
    np.save(tmp_path / "scales.npy", scales)
    found = weights_seen(
        anygemm, codes, name, "--a-scales", tmp_path / "scales.npy", *flags
    )
    spread = np.kron(scales.reshape(-1, K // block[1]), np.ones(block))[:200]
    np.testing.assert_allclose(found, values[codes] * spread, rtol=2**-23, atol=0)


@pytest.mark.device
@pytest.mark.parametrize("name", GGML_FORMATS)
def test_a_device_decodes_as_gguf_does(anygemm, name):
    def is_far_from_the_ends_of_f32(weights):
        return (weights == 0) | ((abs(weights) > 1e-30) & (abs(weights) < 1e30))

    arbitrary = random_rows(name, 8, is_far_from_the_ends_of_f32)
    blocks = np.vstack([arbitrary, quantized(model_weights(5), name)])
    found = weights_seen(anygemm, blocks, name)
    np.testing.assert_allclose(found, decoded(blocks, name), rtol=2**-23, atol=0)


def fragment_count(kernel):
    return np.prod([int(count) for count in kernel.split("-")[4][1:].split("x")])


@pytest.mark.device
@pytest.mark.parametrize(("name", "more"), [("q4_1", ["--pack"]), ("q5_1", [])])
def test_offsets_of_either_sign_keep_their_range_in_f16(anygemm, name, more):
    flags = ["--a-format", name, "--allow-narrowing", "f16", *more]
    b = np.eye(K, dtype="f4")[:, ::13].copy()
    plan = anygemm.report("plan", 64, b.shape[1], K, *flags)
    able = [other["kernel"] for other in plan["others"] if not other["rejection"]]
    kernels = [k for k in [plan["kernel"], *able] if k.startswith("matrix-f16")]
    if not kernels:
        pytest.skip("the device has no f16 matrix units")

    least, most = 2.0**-24, 65504
    scale_and_offset = [
        (0.01, 1),
        (0.01, -0.08),
        (100, most),  # Only the offset takes these weights past f16.
        (-100, -most),
        (least, most),
        (most, least),
        (most, most),
        (least, 3 * least),
    ]
    _, size = gguf.GGML_QUANT_SIZES[kind_of(name)]
    blocks = np.random.default_rng(5).integers(0, 256, (64, K // 32, size), "u1")
    blocks[..., :4] = np.array(8 * scale_and_offset, "<f2").view("u1")[:, None]
    blocks = blocks.reshape(64, -1)
    weights = decoded(blocks, name)
    kernel = min(kernels, key=fragment_count)  # The quickest to compile.
    found = anygemm.multiply(blocks, b, *flags, "--kernel", kernel)
    amax = abs(weights).max(axis=1, keepdims=True)
    assert (abs(found - weights @ b) <= 2**-9 * amax).all()


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    ("a_batch", "b_batch"), [((3,), ()), ((2, 1), (3,)), ((2, 1, 2), (1, 3, 1))]
)
def test_batches_of_blocks_broadcast(anygemm, integers, a_batch, b_batch, order):
    weights = model_weights(5 * np.prod(a_batch)).reshape(*a_batch, 5, K)
    blocks = np.asarray(quantized(weights, "q5_0"), order=order)
    b = integers((*b_batch, 4, K))
    flags = ["--a-format", "q5_0", "--trans-b", "--device", "cpu"]
    expected = decoded(blocks, "q5_0").astype("f8") @ b.swapaxes(-1, -2)
    np.testing.assert_array_equal(
        anygemm.multiply(blocks, b, *flags), expected.astype("f4"), strict=True
    )


def groupwise(anygemm, name, rows, groups, with_zeros):
    """Returns the bytes, the flags that describe them, and the weights that they mean."""
    random = np.random.default_rng(4)
    levels = 16 if name == "w4" else 256
    codes = random.integers(0, levels, (*rows, 256), "u1")
    scales = (2.0 ** random.integers(-3, 0, (*rows, groups))).astype("f2")
    zeros = random.integers(0, levels, scales.shape, "u1")
    anygemm.save(scales=scales, zeros=zeros)
    flags = ["--a-format", name, "--a-scales", "scales.npy"]
    if with_zeros:
        flags += ["--a-zeros", "zeros.npy"]
    else:
        zeros[...] = levels // 2
    scale, zero = (x.astype("f8").repeat(256 // groups, -1) for x in (scales, zeros))
    stored = codes[..., ::2] | codes[..., 1::2] << 4 if name == "w4" else codes
    return stored, flags, scale * (codes - zero)


@pytest.mark.parametrize("with_zeros", [False, True])
@pytest.mark.parametrize("groups", [1, 2, 4, 8])
@pytest.mark.parametrize("name", ["w4", "w8"])
def test_groupwise_weights(anygemm, integers, name, groups, with_zeros):
    # This broadcast needs a copy of a factor, which the scales must follow.
    stored, flags, weights = groupwise(anygemm, name, (2, 1, 2, 3), groups, with_zeros)
    b = integers((3, 1, 256, 7))
    found = anygemm.multiply(stored, b, *flags, "--device", "cpu")
    np.testing.assert_array_equal(found, weights @ b)


def test_a_whole_rows_scale_needs_no_axis_of_its_own(anygemm, integers):
    stored, flags, weights = groupwise(anygemm, "w8", (5,), 1, with_zeros=False)
    anygemm.save(scales=anygemm.load("scales.npy")[:, 0])
    b = integers((256,))
    found = anygemm.multiply(stored, b, *flags, "--device", "cpu")
    np.testing.assert_array_equal(found, weights @ b)


@pytest.mark.device
@pytest.mark.parametrize("more", ["", "--pack --allow-narrowing f16"])
def test_groupwise_weights_on_a_device(anygemm, integers, more):
    stored, flags, weights = groupwise(anygemm, "w4", (2, 37), 4, with_zeros=True)
    b = integers((256, 9))
    found = anygemm.multiply(stored, b, *flags, *more.split())
    np.testing.assert_array_equal(found, weights @ b)


@pytest.mark.parametrize(
    "flags",
    [
        "--a-format q4_0 --type f16 --allow-narrowing f16,int8",
        "--a-format w8 --group-size 64 --zero-points --trans-b",
    ],
)
def test_random_weights(anygemm, on_device, flags):
    arguments = ["--random", "70,1,256", "--check", *flags.split(), *on_device]
    report = anygemm.report("multiply", *arguments)
    assert report["problem"]["a_type"] == flags.split()[1]
    assert report["result"]["shape"] == [70, 1]
    assert report["check"]["passed"]
    assert 0 < report["check"]["relative_rms_error"] < 0.02


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            "a.npy b.npy",
            "a.npy is uint8; name the format of its blocks with --a-format",
        ),
        ("b.npy a.npy --trans-a --a-format q4_0", "--trans-a does not go with"),
        ("b.npy b.npy --a-format q4_0", "b.npy is f32 (256, 2), but --a-format q4_0"),
        ("a.npy b.npy --a-format f16", "not one of q4_0|"),
        ("a.npy b.npy --a-format q8_0", "128 bytes is not a whole number of q8_0"),
        ("a.npy b.npy --a-format w8", "(3, 128) as w8 weights and b.npy (256, 2)"),
        ("a.npy b.npy --a-format w4", "name their file with --a-scales"),
        ("a.npy wide.npy --a-format w4", "wide.npy is f64; save it with astype"),
        ("a.npy b.npy --a-format w4 --out-type i8", "i8 needs int8 inputs"),
        ("a.npy b.npy --a-format w4 --a-scales b.npy", "must be f16 or bf16"),
        ("a.npy b.npy --a-format w4 --a-scales short.npy", "rows of a.npy need (3,)"),
        ("a.npy b.npy --a-format w4 --a-scales fine.npy", "16 scales for a row of 256"),
        ("a.npy b.npy --a-format w4 --a-scales s.npy --a-zeros s.npy", "must be uint8"),
        ("a.npy b.npy --a-format w4 --a-scales s.npy --a-zeros a.npy", "(3, 128), but"),
        ("a.npy b.npy --a-format w4 --b-scales s.npy", "--b-scales needs int8"),
        ("b.npy b.npy --trans-b --a-zeros a.npy", "--a-zeros needs --a-format w4"),
        ("b.npy b.npy --trans-b --a-scales s.npy", "--a-scales needs int8 inputs or"),
        ("a.npy b.npy --a-format w4 --group-size 32", "requires --random"),
        (
            "--random 4,4,100 --a-format q4_k",
            "100, which is not a whole number of q4_k",
        ),
        (
            "--random 4,4,96 --a-format w4",
            "not a whole number of w4 weight groups of 128",
        ),
        ("--random 4,4,32 --a-format q4_0 --zero-points", "needs --a-format w4 or w8"),
        (
            "--random 4,4,32 --a-format fp8_e4m3 --zero-points",
            "needs --a-format w4 or w8",
        ),
        ("--random 4,4,32 --a-format w8 --group-rows 128", "needs --a-format fp8"),
        ("--random 4,4,32 --a-format q4_0 --type i8", "b is i8 and a is q4_0"),
        ("--random 4,4,32 --a-format q4_0 --pack", "--pack needs a Vulkan device"),
    ],
)
def test_bad_weights_are_refused_by_name(anygemm, arguments, message):
    anygemm.save(
        a=np.zeros((3, 128), "u1"),
        b=np.zeros((256, 2), "f4"),
        wide=np.zeros((256, 2)),
        s=np.ones((3, 2), "f2"),
        short=np.ones((2, 2), "f2"),
        fine=np.ones((3, 16), "f2"),
    )
    flags = ["-o", "d.npy", "--device", "cpu"]
    assert message in anygemm.refuses("multiply", *arguments.split(), *flags)
