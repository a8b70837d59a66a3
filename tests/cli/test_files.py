"""Reading and writing .npy files, good and bad."""

import io
import json
import os
import resource
import signal
import socket
import stat
from pathlib import Path

import numpy as np
import pytest

MATRIX = np.arange(6, dtype="f4").reshape(2, 3)
COPY = ["multiply", "a.npy", "identity.npy", "-o", "d.npy", "--device", "cpu"]


@pytest.fixture(autouse=True)
def operands(anygemm):
    anygemm.save(a=MATRIX, identity=np.eye(3, dtype="f2"), d=np.array([42.0]))


def saved(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def with_header(text):
    return (
        b"\x93NUMPY\x01\x00"
        + len(text).to_bytes(2, "little")
        + text.encode()
        + MATRIX.tobytes()
    )


def with_shape(shape):
    return with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}")


def copied(anygemm, contents):
    (anygemm.folder / "a.npy").write_bytes(contents)
    anygemm.output(*COPY)
    return anygemm.load("d.npy")


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("dtype", ["<f2", ">f2", "<f4", ">f4", "<f8", ">f8"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_every_version_byte_order_and_layout(anygemm, version, dtype, order):
    assert (
        copied(anygemm, saved(MATRIX.astype(dtype, order=order), version)) == MATRIX
    ).all()


@pytest.mark.parametrize(
    "header",
    [
        '{"shape":(2,3,),"fortran_order":False,"descr":"<f4"}',
        "{ 'descr' : 'float32' ,\n 'fortran_order' : False , 'shape' : ( 2 , 3 ) , }   \n",
        "{u'descr': u'=f4', u'fortran_order': False, u'shape': (2L, 3L), }\n",
    ],
)
def test_headers_of_other_writers(anygemm, header):
    assert (copied(anygemm, with_header(header)) == MATRIX).all()


def test_bf16_is_read_and_written_as_ml_dtypes_saves_it(anygemm):
    contents = (
        Path(__file__).parents[1] / "fuzz/npy_corpus/bf16_from_ml_dtypes.npy"
    ).read_bytes()
    assert (copied(anygemm, contents) == MATRIX).all()
    anygemm.output(*COPY, "--out-type", "bf16")
    assert (anygemm.folder / "d.npy").read_bytes() == contents


def test_the_first_of_several_arrays_is_read(anygemm):
    assert (copied(anygemm, saved(MATRIX) + saved(-MATRIX)) == MATRIX).all()


def test_paths_with_spaces_and_accents(anygemm):
    (anygemm.folder / "données d'été").mkdir()
    source, result = "données d'été/poids à 行.npy", "données d'été/ré sultat"
    np.save(anygemm.folder / source, MATRIX)
    report = anygemm.report(
        "multiply", source, "identity.npy", "-o", result, "--device", "cpu"
    )
    assert report["result"]["file"] == result
    assert (anygemm.folder / result).read_bytes() == saved(MATRIX)


def test_a_pipe_as_input(anygemm):
    large = np.arange(90000, dtype="f4").reshape(-1, 3)
    arguments = ["multiply", "/dev/stdin", *COPY[2:]]
    anygemm.output(*arguments, input=saved(large))
    assert (anygemm.load("d.npy") == large).all()
    assert "truncated" in anygemm.refuses(*arguments, input=saved(large)[:-1])


def test_every_truncation_is_refused(anygemm):
    contents = saved(MATRIX)
    for length in range(len(contents)):
        (anygemm.folder / "a.npy").write_bytes(contents[:length])
        assert (
            f"a.npy: the file is {'truncated' if length else 'empty'}"
            in anygemm.refuses(*COPY)
        )


def npz():
    stream = io.BytesIO()
    np.savez(stream, MATRIX)
    return stream.getvalue()


BAD_FILES = [
    (with_shape("(1000000000000, 3)"), "promises 12000000000000 bytes"),
    (with_shape("(4611686018427387904, 4)"), "too large"),
    (with_shape("(0, 9223372036854775808)"), "too large"),
    (with_shape("(18446744073709551616, 3)"), "expected a size"),
    (with_shape("(-2, 3)"), "expected a size"),
    (with_shape("(2.0, 3)"), "damaged"),
    (with_shape("(6)"), "damaged"),
    (with_shape((1,) * 65), "64 dimensions"),
    (with_shape("(2, 3), 'shape': (2, 3)"), "repeated key 'shape'"),
    (with_header("{'descr': '<f4', 'shape': (2, 3)}"), "lacks 'fortran_order'"),
    (with_header("{'descr': '\x1b[2J'}"), "'?[2J'"),
    (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{", "claims a length of 4294967295"),
    (b"\x93NUMPY\x04\x00" + saved(MATRIX)[8:], "version 4.0"),
    (b"1,2,3\n4,5,6\n", "not a .npy file"),
    (npz(), ".npz"),
    (saved(MATRIX.astype("i8")), "'<i8' (integers) is unsupported"),
    (saved(MATRIX.astype("c8")), "complex"),
    (saved(MATRIX.astype(object)), "Python objects"),
    (saved(np.zeros((2, 3), [("x", "f4")])), "structured"),
    (saved(np.array(1, "f4")), "scalar"),
    (saved(MATRIX.T), "(3, 2) and identity.npy (3, 3) do not match"),
]


@pytest.mark.parametrize(
    ("contents", "cause"), BAD_FILES, ids=[cause for _, cause in BAD_FILES]
)
def test_a_bad_file_is_named_with_its_fault(anygemm, contents, cause):
    (anygemm.folder / "a.npy").write_bytes(contents)
    # On the default device, to show that the fault is found before Vulkan is needed.
    message = anygemm.refuses(*COPY[:-2])
    assert "a.npy" in message
    assert cause in message


def test_shapes_are_compared_before_data_is_read(anygemm):
    message = anygemm.refuses(
        "multiply", "/dev/stdin", *COPY[2:], input=with_shape("(1000000, 1000000)")
    )
    assert "inner dimensions are 1000000 and 3" in message


def test_mismatched_batches_c_and_bias(anygemm):
    anygemm.save(two=np.ones((2, 3, 3)), four=np.ones((4, 3, 3)), vector=np.ones(3))
    assert "2 and 4 do not broadcast" in anygemm.refuses(
        "multiply", "two.npy", "four.npy", "-o", "d.npy"
    )
    assert "identity.npy (3, 3) does not broadcast" in anygemm.refuses(
        *COPY, "--c", "identity.npy"
    )
    assert "two.npy (2, 3, 3) does not broadcast" in anygemm.refuses(
        *COPY, "--c", "two.npy"
    )
    assert "needs (2,)" in anygemm.refuses(
        *COPY, "--bias", "vector.npy", "--bias-per", "row"
    )


def test_empty_factors_of_an_impossible_result(anygemm):
    anygemm.save(tall=np.ones((2**31, 0)), wide=np.ones((0, 2**31)))
    assert "too large" in anygemm.refuses(
        "multiply", "tall.npy", "wide.npy", "-o", "d.npy"
    )


def test_paths_that_cannot_be_used(anygemm):
    (anygemm.folder / "folder").mkdir()
    assert "absent.npy: cannot open" in anygemm.refuses(
        "multiply", "absent.npy", *COPY[2:]
    )
    assert "folder: this is a folder" in anygemm.refuses(
        "multiply", "folder", *COPY[2:]
    )
    for output in ("folder", "absent/d.npy", "a.npy/d.npy"):
        assert f"{output}: cannot write" in anygemm.refuses(*COPY[:3], "-o", output)


def test_a_write_that_fails_midway_keeps_the_old_output(anygemm):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    arguments = ["multiply", "--random", "99,99,1", *COPY[3:]]
    assert "d.npy: cannot write" in anygemm.refuses(
        *arguments, status=1, preexec_fn=limit_file_size
    )


def test_the_output_may_be_an_input_and_keeps_its_link_and_permissions(anygemm):
    (anygemm.folder / "a.npy").chmod(0o640)
    (anygemm.folder / "link.npy").symlink_to("a.npy")
    names = anygemm.files().keys()
    anygemm.output(*COPY[:3], "--c", "a.npy", "-o", "link.npy", "--device", "cpu")
    assert (anygemm.load("a.npy") == 2 * MATRIX).all()
    assert (anygemm.folder / "link.npy").is_symlink()
    assert stat.S_IMODE((anygemm.folder / "a.npy").stat().st_mode) == 0o640
    assert anygemm.files().keys() == names


def test_a_pipe_as_output_is_not_replaced(anygemm):
    pipe = anygemm.folder / "pipe"
    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        anygemm.output(*COPY[:3], "-o", "pipe", "--device", "cpu")
        assert reader.read() == saved(MATRIX)
    assert pipe.is_fifo()


def run_into(anygemm, output, **streams):
    return anygemm.run(*COPY[:3], "-o", output, "--device", "cpu", **streams)


@pytest.mark.parametrize("mode", ["ab", "wb"])
@pytest.mark.parametrize("output", ["/dev/stdout", "/dev/fd/1", "link"])
def test_standard_output_is_written_where_the_shell_left_it(anygemm, output, mode):
    (anygemm.folder / "link").symlink_to("/dev/stdout")
    log = anygemm.folder / "log"
    with log.open(mode, buffering=0) as stream:
        stream.write(b"before\n")
        done = run_into(anygemm, output, stdout=stream)
        stream.write(b"after\n")
    assert done.returncode == 0 and b"wrote" in done.stderr
    assert log.read_bytes() == b"before\n" + saved(MATRIX) + b"after\n"


def test_standard_output_as_a_pipe_or_a_socket_holds_the_result_alone(anygemm):
    assert run_into(anygemm, "/dev/stdout").stdout == saved(MATRIX)
    ours, theirs = socket.socketpair()
    with ours, ours.makefile("rb") as reader:
        with theirs:
            assert run_into(anygemm, "/dev/stdout", stdout=theirs).returncode == 0
        assert reader.read() == saved(MATRIX)


def test_a_descriptor_that_is_not_for_writing_is_refused(anygemm):
    with (anygemm.folder / "d.npy").open("rb") as stream:
        for output in ["/dev/stdin", "/dev/fd/99"]:
            message = anygemm.refuses(*COPY[:3], "-o", output, stdin=stream)
            assert "not open for writing" in message


def test_a_full_disk_is_named(anygemm):
    with open("/dev/full", "wb") as full:
        done = run_into(anygemm, "/dev/stdout", stdout=full)
    assert done.returncode == 1 and b"No space left" in done.stderr


def test_a_size_limit_that_ends_the_command_leaves_no_part(anygemm):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    arguments = ["multiply", "--random", "99,99,1", *COPY[3:]]
    anygemm.refuses(*arguments, status=-signal.SIGXFSZ, preexec_fn=limit_file_size)


@pytest.mark.device
def test_a_trace_and_a_shape_log_add_to_the_file_behind_a_descriptor(anygemm):
    paths = [anygemm.folder / name for name in ["trace", "shapes"]]
    with paths[0].open("wb", 0) as trace, paths[1].open("wb", 0) as shapes:
        anygemm.environment["ANYGEMM_SHAPE_LOG"] = f"/dev/fd/{shapes.fileno()}"
        for stream in [trace, shapes]:
            stream.write(b"before\n")
        anygemm.output(
            *f"multiply --random 4,4,4 --trace /dev/fd/{trace.fileno()}".split(),
            pass_fds=[trace.fileno(), shapes.fileno()],
        )
        for stream in [trace, shapes]:
            stream.write(b"after\n")
    traced, logged = (path.read_text().splitlines() for path in paths)
    assert traced[0] == logged[0] == "before" and traced[-1] == logged[-1] == "after"
    assert json.loads("".join(traced[1:-1]))["traceEvents"]
    assert logged[1].startswith("4x4x4 ")
