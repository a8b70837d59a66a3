"""Expert routing with --ids, with NumPy as the oracle."""

import gguf
import numpy as np
import pytest

CPU = ("--device", "cpu")
IDS = np.array([[2, 0, 1, 2], [1, 3, -1, 0], [0, 2**31 - 1, 0, -(2**31)]], "i4")


def routed(experts, b, ids):
    tokens, used = ids.shape
    rows = b.reshape(tokens, -1, b.shape[-1]).astype("f8")
    result = np.zeros((tokens, used, experts.shape[1]))
    for (token, slot), expert in np.ndenumerate(ids):
        if 0 <= expert < len(experts):
            result[token, slot] = experts[expert] @ rows[token, slot % rows.shape[1]]
    return result


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("b_shape", [(3, 7), (3, 1, 7), (3, 2, 7), (3, 4, 7)], ids=str)
def test_slots_take_their_experts_and_rows(anygemm, integers, b_shape, order):
    a, b, ids = (
        np.asarray(x, order=order)
        for x in (integers((3, 5, 7)), integers(b_shape), IDS)
    )
    anygemm.save(ids=ids)
    found = anygemm.multiply(a, b, "--ids", "ids.npy", *CPU)
    np.testing.assert_array_equal(found, routed(a, b, ids).astype("f4"), strict=True)


def test_quantized_experts(anygemm, on_device, integers):
    weights = integers((3, 37, 64))
    weights[..., ::32] = -8  # Which Q4_0 holds under a scale of 1.
    blocks = gguf.quantize(weights, gguf.GGMLQuantizationType.Q4_0)
    b = integers((3, 2, 64))
    anygemm.save(ids=IDS)
    flags = ["--ids", "ids.npy", "--a-format", "q4_0", *on_device]
    np.testing.assert_array_equal(
        anygemm.multiply(blocks, b, *flags), routed(weights, b, IDS)
    )


def test_the_epilogue_applies_to_every_slot(anygemm, integers):
    a, b = integers((3, 7, 5), "i1"), integers((3, 2, 7), "i1")
    a_scales, b_scales = 2 ** integers((3, 5)), 2 ** integers((3, 2))
    c, bias = integers((3, 1, 5)), integers(5)
    anygemm.save(ids=IDS, sa=a_scales, sb=b_scales, c=c, bias=bias)
    flags = (
        "--ids ids.npy --trans-a --a-scales sa.npy --b-scales sb.npy"
        " --c c.npy --bias bias.npy --bias-per row"
    )
    experts = a.swapaxes(1, 2) * a_scales[..., None]
    np.testing.assert_array_equal(
        anygemm.multiply(a, b, *flags.split(), *CPU),
        routed(experts, b * b_scales[..., None], IDS) + c + bias,
    )


@pytest.mark.parametrize("shape", [(0, 2), (3, 0)], ids=str)
def test_no_tokens_or_no_slots(anygemm, integers, shape):
    anygemm.save(ids=np.zeros(shape, "i4"))
    a, b = integers((3, 5, 7)), integers((shape[0], 7))
    assert anygemm.multiply(a, b, "--ids", "ids.npy", *CPU).shape == (*shape, 5)


def test_random_experts(anygemm):
    flags = "--random 20,6,128 --experts 5,2 --a-format w4 --check"
    report = anygemm.report("multiply", *flags.split(), *CPU)
    assert report["result"]["shape"] == [6, 2, 20]
    assert (report["problem"]["experts"], report["problem"]["batches"]) == (5, 12)
    assert report["check"]["passed"]


@pytest.mark.parametrize(
    ("a_shape", "b_shape", "ids", "message"),
    [
        ((3, 5, 7), (3, 7), IDS.astype("f4"), "the ids are int32, not f32"),
        ((3, 5, 7), (3, 7), IDS.astype("i8"), "uint8 and int32"),
        ((3, 5, 7), (3, 7), IDS[0], "ids have the shape (tokens, used)"),
        ((5, 7), (3, 7), IDS, "A has the shape (experts, M, K)"),
        ((0, 5, 7), (3, 7), IDS, "at least one expert"),
        ((3, 5, 7), (3, 6), IDS, "K is 7"),
        ((3, 5, 7), (2, 7), IDS, "there are 3 tokens"),
        ((3, 5, 7), (3, 5, 7), IDS, "R is from 1 to 4"),
        ((3, 5, 7), (), IDS, "b.npy () does not fit"),
    ],
)
def test_bad_routing_is_refused_by_name(anygemm, a_shape, b_shape, ids, message):
    anygemm.save(a=np.ones(a_shape, "f4"), b=np.ones(b_shape, "f4"), ids=ids)
    arguments = "multiply a.npy b.npy --ids ids.npy -o d.npy"
    assert message in anygemm.refuses(*arguments.split(), *CPU)
