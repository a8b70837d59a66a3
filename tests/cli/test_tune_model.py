"""`anygemm tune MODEL`, on headers with no weights behind them."""

import os
import struct
import time

import gguf
import pytest

F32, F16, Q8_0, UNKNOWN = 0, 1, 8, 77
ONE_TOKEN = ["--tokens", "1", "--context", "256"]


def text(value):
    return struct.pack("<Q", len(value)) + value.encode()


def value_of(value):
    if isinstance(value, bytes):
        return value
    if isinstance(value, str):
        return struct.pack("<I", 8) + text(value)
    if isinstance(value, list):
        return struct.pack(f"<IIQ{len(value)}i", 9, 5, len(value), *value)
    return struct.pack("<Ii", 5, value)


def header(metadata, tensors):
    """A tensor is its type and then its extents."""
    data = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(metadata))
    for key, value in metadata.items():
        data += text(key) + value_of(value)
    for name, (kind, *extents) in tensors.items():
        data += text(name)
        data += struct.pack(f"<I{len(extents)}QIQ", len(extents), *extents, kind, 0)
    return data


METADATA = {
    "general.architecture": "m",
    "tokenizer.ggml.tokens": struct.pack("<IIQ", 9, 8, 2) + text("a") + text("bc"),
    "m.block_count": 2,
    "m.embedding_length": 64,
    "m.attention.head_count": 2,
}
TENSORS = {
    "token_embd.weight": (F32, 64, 96),
    "blk.0.attn_output.weight": (F32, 64, 64),
    "blk.1.ffn_up.weight": (F32, 64, 160),
}
SIZES = {"96x1x64", "64x1x64", "160x1x64", "1x256 heads=2/2 dims=32x32"}


def write(anygemm, data, name="m.gguf"):
    (anygemm.folder / name).write_bytes(data)
    return name


def sizes_in(report):
    shapes = [each["shape"].removeprefix("attention ") for each in report["shapes"]]
    return {shape.split(" a=")[0].split(" mask=")[0] for shape in shapes}


def listed(anygemm, name, *flags):
    return anygemm.report("tune", name, "--list", *ONE_TOKEN, *flags)


def write_parts(anygemm):
    """The first part has only the metadata."""
    names = [f"m é-0000{part}-of-00004.gguf" for part in (1, 2, 3, 4)]
    contents = [{}, *({name: tensor} for name, tensor in TENSORS.items())]
    for number, (name, tensors) in enumerate(zip(names, contents)):
        split = {"split.no": number, "split.count": 4, "split.tensors.count": 3}
        write(anygemm, header((METADATA if number == 0 else {}) | split, tensors), name)
    return names


def with_key(key, value):
    return header(METADATA | {key: value}, TENSORS)


def with_tensor(*tensor, name="blk.0.ffn_down.weight"):
    return header(METADATA, TENSORS | {name: tensor})


HUGE = 2**62
BAD_FILES = {
    "is not a GGUF file": [b"", b"GG", b"\x89PNG" + bytes(99)],
    "Git LFS": [b"version 1\noid sha256:00\n"],
    "version 1 of GGUF": [b"GGUF\1\0\0\0"],
    "big-endian": [b"GGUF\0\0\0\3"],
    "tensors, and the limit": [b"GGUF" + struct.pack("<IQQ", 3, HUGE, 0)],
    "keys, and the limit": [b"GGUF" + struct.pack("<IQQ", 3, 0, HUGE)],
    "ends inside its header": [
        with_key("x", struct.pack("<IQ", 8, 2**64 - 1)),
        with_key("x", struct.pack("<IIQ", 9, 8, HUGE)),
        with_key("x", struct.pack("<IIQ", 9, 10, HUGE)),
    ],
    "unknown type 13": [with_key("x", struct.pack("<I", 13))],
    "nested arrays": [with_key("x", struct.pack("<IIQ", 9, 9, 1))],
    "m.block_count is -1": [with_key("m.block_count", -1)],
    "m.block_count is nan": [with_key("m.block_count", b"\6\0\0\0\0\0\xc0\x7f")],
    "not a language model": [with_key("general.architecture", "clip")],
    "claims 5 axes": [with_tensor(F32, 1, 1, 1, 1, 1)],
    "cannot be": [with_tensor(F16, HUGE, HUGE), with_tensor(Q8_0, 33, 8)],
    "how many of them": [with_tensor(F16, 8, 8, 4, name="blk.0.ffn_up_exps.weight")],
    "type 77": [header(METADATA, {"output.weight": (UNKNOWN, 64, 64)})],
    "too many to tune": [
        header(METADATA, {f"w{m}.weight": (F16, 8, m) for m in range(2, 2000)})
    ],
}


@pytest.mark.parametrize("words", BAD_FILES)
def test_a_bad_file_is_refused(anygemm, words):
    for data in BAD_FILES[words]:
        message = anygemm.refuses("tune", write(anygemm, data))
        assert "m.gguf " in message and words in message


def test_every_truncated_header_is_refused(anygemm):
    whole = header(METADATA, TENSORS)
    for length in [*range(4, len(whole), 7), len(whole) - 1]:
        assert "cut short" in anygemm.refuses("tune", write(anygemm, whole[:length]))


def test_a_large_file_does_not_make_a_large_claim_true(anygemm):
    name = write(anygemm, with_key("x", struct.pack("<IQ", 8, 2**35)))
    os.truncate(anygemm.folder / name, 2**36)
    done = anygemm.run("tune", name)
    (anygemm.folder / name).unlink()
    assert done.returncode == 2 and b"header claims over" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["missing.gguf"], "missing.gguf cannot be read"),
        (["."], "not an ordinary file"),
        (["/dev/zero"], "not an ordinary file"),
        (["m.gguf", "--suite", "dense"], "--suite"),
        (["m.gguf", "--tokens", "1,0"], "--tokens must be"),
        (["m.gguf", "--context", "1G"], "--context must be"),
        (["m.gguf", "--cache-type", "q4_k"], "q8_0"),
        (["m.gguf", "--cache-type", "f16,f16,f16"], "--cache-type"),
        (["m.gguf", "--determinism", "often"], "run|batch|portable"),
        (["--tokens", "8"], "model"),
    ],
)
def test_bad_usage_is_refused(anygemm, arguments, words):
    write(anygemm, header(METADATA, TENSORS))
    assert words in anygemm.refuses("tune", *arguments)


def test_a_split_model_needs_all_its_own_parts(anygemm):
    names = write_parts(anygemm)
    paths = [anygemm.folder / name for name in names]
    write(anygemm, paths[0].read_bytes())
    assert "must end in -00001-of-00004.gguf" in anygemm.refuses("tune", "m.gguf")
    paths[2].write_bytes(paths[1].read_bytes())
    assert f"{names[2]} is not part 3 of 4" in anygemm.refuses("tune", names[0])
    paths[2].unlink()
    assert f"{names[2]} is missing" in anygemm.refuses("tune", names[0])


@pytest.mark.device
def test_any_part_of_a_split_model_stands_for_all(anygemm):
    names = write_parts(anygemm)
    assert sizes_in(listed(anygemm, names[0])) == SIZES
    assert sizes_in(listed(anygemm, names[3])) == SIZES
    assert not list(anygemm.folder.rglob("tuning-*"))


@pytest.mark.device
def test_a_header_from_the_formats_own_writer_is_read(anygemm):
    writer = gguf.GGUFWriter(anygemm.folder / "m.gguf", "m")
    writer.add_token_list([f"token {number}" for number in range(5000)])
    writer.add_token_scores([0.5] * 5000)
    writer.add_block_count(2)
    writer.add_embedding_length(64)
    writer.add_head_count(2)
    for name, (_, k, m) in TENSORS.items():
        writer.add_tensor_info(
            name, (m, k), "float32", 4 * m * k, gguf.GGMLQuantizationType.F32
        )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()
    assert sizes_in(listed(anygemm, "m.gguf")) == SIZES


@pytest.mark.device
def test_layers_may_differ_and_unknown_types_are_left_out(anygemm):
    metadata = METADATA | {
        "m.block_count": 4,
        "m.nextn_predict_layers": 1,
        "m.attention.head_count": [2, 4, 4, 1],
        "m.attention.head_count_kv": [1, 0, 2, 1],
    }
    tensors = {f"blk.{layer}.attn_output.weight": (F32, 64, 64) for layer in range(4)}
    tensors |= {
        "token_embd.weight": (F32, 64, 96),
        "output.weight": (UNKNOWN, 64, 96),
        "blk.0.ssm_conv1d.weight": (F32, 4, 64),
    }
    report = listed(anygemm, write(anygemm, header(metadata, tensors)))
    heads = {"1x256 heads=2/1 dims=32x32", "1x256 heads=4/2 dims=16x16"}
    assert sizes_in(report) == {"64x1x64", *heads}
    assert report["model"]["layers"] == 3
    assert "type 77, so 1 tensor is left out" in report["model"]["notes"][0]


@pytest.mark.device
def test_the_flags_and_the_plugins_variable_reach_the_shapes(anygemm):
    name = write(anygemm, header(METADATA, TENSORS))
    anygemm.environment["ANYGEMM_DETERMINISM"] = " Portable"
    flags = ["--tokens", "300", "--context", "32k", "--cache-type", "Q8_0, f16"]
    report = anygemm.report("tune", name, "--list", *flags)
    attention = "heads=2/2 dims=32x32 k=q8_0 mask=given level=batch"
    assert {each["shape"] for each in report["shapes"]} == {
        "96x1x64 a=f32 b=f32 d=f32 level=portable",
        "384x64x64 a=f32 b=f32 d=f32:rows level=portable",
        "384x160x64 a=f32 b=f32 d=f32:rows level=portable",
        f"attention 384x4096 {attention}",
        f"attention 384x32768 {attention}",
    }
    shapes = listed(anygemm, name, "--determinism", "run")["shapes"]
    assert not any("level" in each["shape"] for each in shapes)


@pytest.mark.device
def test_a_model_is_tuned_resumed_and_then_follows_its_table(anygemm):
    name = write(anygemm, header(METADATA, TENSORS))
    journal = anygemm.folder / "table.txt.journal"

    def times():
        lines = journal.read_text().splitlines() if journal.exists() else []
        return [line.split(" | ")[1:3] for line in lines if line.startswith("time")]

    for _ in range(2):
        earlier = times()
        arguments = ["tune", name, *ONE_TOKEN, "--rolled", "-o", "table.txt"]
        with anygemm.start(*arguments, stdout=None, stderr=None) as process:
            while times() == earlier and process.poll() is None:
                time.sleep(0.05)
            process.terminate()
        assert process.returncode == 0
    assert len({tuple(each) for each in times()}) == len(times()) > len(earlier) > 0

    lines = anygemm.text("table.txt").splitlines()
    entries = dict(line.split(" | ")[:2] for line in lines if " | " in line)
    used = listed(anygemm, name, "-o", "table.txt")["shapes"]
    kernels = {each["shape"]: each["kernel"] for each in used}
    assert entries
    for shape, kernel in entries.items():
        assert kernel.startswith(kernels[shape])
