"""Netlib's testers exit with 0 whatever they find, and pass on any BLAS. So their reports and our counts decide."""

import re

import pytest

ROUTINES = {2: ("gemv", "ger", "syr", "syr2"), 3: ("gemm", "syrk", "syr2k")}
# In place of the testers' six sizes below 10, whose cube is their number of calls. 65 is the most they take.
SIZES = {2: "0 1 2 5 33 65", 3: "0 1 3 35"}


def edited_input(text, level, wanted):
    lines = text.splitlines()
    at = next(i for i, line in enumerate(lines) if "NUMBER OF VALUES OF N" in line)
    lines[at : at + 2] = [str(len(SIZES[level].split())), SIZES[level]]
    for i, line in enumerate(lines):
        if "PUT F FOR NO TEST" in line and line.split()[0] not in wanted:
            lines[i] = line.replace(" T PUT", " F PUT")
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("interface", ["fortran", "cblas"])
@pytest.mark.parametrize("suite", ["s2", "d2", "s3", "d3", "c3", "z3"])
def test_netlib_passes_on_the_device(preloader, suite, interface):
    letter, level = suite[0], int(suite[1])
    names = [letter + name for name in ROUTINES[level][: 1 if letter in "cz" else None]]
    if interface == "fortran":
        program, source = f"xblat{level}{letter}", f"{letter}blat{level}.in"
        symbols = {name.upper(): name + "_" for name in names}
        parts = ["TESTS OF ERROR-EXITS", "COMPUTATIONAL TESTS"]
    else:
        program, source = f"x{letter}cblat{level}", f"{letter}in{level}"
        symbols = {"cblas_" + name: "cblas_" + name for name in names}
        parts = ["TESTS OF ERROR-EXITS"]
        parts += [f"{order}-MAJOR +COMPUTATIONAL TESTS" for order in ("COLUMN", "ROW")]

    run = preloader.run(
        preloader.testers / program,
        driver="lavapipe",
        stdin=edited_input((preloader.testers / source).read_text(), level, symbols),
        ANYGEMM_BLAS_MIN_FLOPS="0",
    )

    report = run.output + "".join(f.read_text() for f in preloader.folder.glob("*.out"))
    assert "END OF TESTS" in report
    assert not re.search("FAIL|SUSPECT|FATAL|ILLEGAL|XERBLA", report), report
    for name, symbol in symbols.items():
        for part in parts:
            assert re.search(f"{name} +PASSED THE {part}", report), report
        calls = sum(map(int, re.findall(rf"{name} +PASSED .*\( *(\d+) CALLS", report)))
        counts = run.counts[symbol]
        assert run.places(symbol) == {"device"}
        assert counts["device"] > calls / 5 and counts["refused"] >= 4
        # Some calls with empty matrices are made but not counted by the testers.
        assert counts["device"] + counts["no_product"] >= calls
