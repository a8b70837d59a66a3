"""PyPI's PyTorch, which holds MKL. CI leaves these tests out: docs/blas.md has their command."""

import re
import sys
from pathlib import Path

import pytest
from conftest import FORCED, ON_DEVICE


def scenario(preloader, name, **settings):
    script = Path(__file__).with_name("pytorch_scenarios.py")
    return preloader.run(sys.executable, "-B", script, name, **settings)


def test_products_of_every_type_are_right_on_the_device(preloader):
    run = scenario(preloader, "every_type", **ON_DEVICE)
    for letter in "sdcz":
        assert run.counts[f"cblas_{letter}gemm_batch"]["device"] == 4
        assert run.places(f"{letter}gemm_") == {"device"}


def test_a_batch_goes_to_the_device_as_one_gemm(preloader):
    """Each of its four GEMMs has 97,200 operations."""
    run = scenario(preloader, "hashes", driver="lavapipe", ANYGEMM_BLAS_MIN_FLOPS="3e5")
    assert run.places("cblas_sgemm_batch") == {"device"}
    assert run.places("sgemm_") == {"next"}


def test_calls_that_are_not_taken_keep_their_blas_and_their_bits(preloader):
    plain = scenario(preloader, "hashes", LD_PRELOAD="")
    silent = scenario(preloader, "hashes", ANYGEMM_LOG="")
    counted = scenario(preloader, "hashes")
    assert plain.output == silent.output == counted.output != ""
    assert counted.counts["cblas_sgemm_batch"]["next"] == 2
    libraries = re.findall(r"next BLAS: .*/(lib[a-z_]+)", counted.log)
    assert sorted(libraries) == ["libscipy_openblas", "libtorch_cpu"]


@pytest.mark.parametrize("driver", [None, "lavapipe"])
def test_a_batch_and_its_gradients_get_the_portable_bits(preloader, driver):
    settings = {"ANYGEMM_DETERMINISM": "portable", **(FORCED if driver else {})}
    run = scenario(preloader, "portable", driver=driver, **settings)
    assert run.counts["cblas_sgemm_batch"]["device" if driver else "own"] == 3
