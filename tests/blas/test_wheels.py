"""PyPI's NumPy and SciPy, each of which brings a BLAS with renamed symbols."""

import re
import sys

import pytest
from conftest import FORCED, ON_DEVICE


def run_own_tests(preloader, *selection):
    """Returns the run and the number of tests that passed."""
    options = ["-q", "-p", "no:cacheprovider", "--assert=plain", "--pyargs"]
    command = [sys.executable, "-B", "-m", "pytest", *options, *selection]
    run = preloader.run(*command, **ON_DEVICE)
    assert all(run.places(routine) == {"device"} for routine in run.counts), run.log
    return run, int(re.search(r"(\d+) passed", run.output)[1])


def test_numpys_matmul_tests_pass_on_the_device(preloader):
    module = "numpy._core.tests.test_multiarray"
    run, passed = run_own_tests(preloader, module, "-k", "matmul")
    assert passed >= 240
    names = ("sgemm", "dgemm", "cgemm", "zgemm", "sgemv", "dgemv", "ssyrk", "dsyrk")
    assert set(run.counts) >= {f"scipy_cblas_{name}64_" for name in names}


def test_scipys_blas_tests_pass_on_the_device(preloader):
    modules = ("scipy.linalg.tests.test_blas", "scipy.linalg.tests.test_fblas")
    run, passed = run_own_tests(preloader, *modules, "-k", "gemm or gemv or ger or syr")
    assert passed >= 50
    names = ("gemm", "gemv", "ger", "syr", "syr2", "syrk", "syr2k")
    assert set(run.counts) >= {f"scipy_{x}{name}_" for x in "sd" for name in names}


def test_each_wheel_keeps_its_own_blas_and_its_handler(preloader):
    def run(**settings):
        return preloader.scenario("wheels", has_blas=False, **settings)

    plain, counted = run(LD_PRELOAD=""), run()
    assert "SSYRK" in plain.output
    assert plain.output == counted.output == run(ANYGEMM_LOG="").output
    assert counted.counts["scipy_ssyrk_"]["refused"] == 1
    assert all(counted.places(routine) == {"next"} for routine in counted.counts)
    folders = re.findall(r"next BLAS: .*/(\w+)\.libs/", counted.log)
    assert sorted(folders) == ["numpy", "scipy"]


@pytest.mark.parametrize("driver", [None, "lavapipe"])
def test_both_wheels_get_the_portable_bits(preloader, driver):
    run = preloader.scenario(
        "portable_wheels",
        has_blas=False,
        driver=driver,
        ANYGEMM_DETERMINISM="portable",
        **(FORCED if driver else {}),
    )
    for routine in ("scipy_cblas_sgemm64_", "scipy_sgemm_"):
        assert run.places(routine) == {"device" if driver else "own"}
