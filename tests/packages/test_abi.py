"""Every function, constant and field of a released header is still there, and unchanged."""

import os
import re
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def whole_header(folder, name="anygemm.h"):
    """The header, with its own parts in place of the lines that include them."""
    text = (folder / name).read_text().replace('#include "anygemm.h"', "")
    return re.sub(r'#include "(.+)"', lambda part: whole_header(folder, part[1]), text)


CURRENT = whole_header(HERE.parents[1] / "backend/include")
RELEASES = {folder.name: whole_header(folder) for folder in HERE.glob("released/*")}
FIRST = RELEASES["0.1.0"]
PROTOTYPE = r"__attribute__\(\(visibility[^;]+;"


def compiler(source, *flags):
    return subprocess.run(
        [os.environ["CC"], "-std=c11", "-x", "c", *flags, "-"],
        input=source,
        capture_output=True,
        text=True,
        check=False,
    )


def declarations(header):
    """The header's own text, without comments and conditions."""
    prelude = "#include <stdint.h>\n#include <string.h>\nOWN_TEXT\n"
    return compiler(prelude + header, "-E", "-P").stdout.split("OWN_TEXT")[1]


def function_names(text):
    return [
        re.search(r"(\w+)\(", prototype.split(")))")[1])[1]
        for prototype in re.findall(PROTOTYPE, text)
    ]


def conditions(text):
    """Compares anygemm_* with released_*, which is the released header under other names."""
    for body in re.findall(r"enum \{(.*?)\}", text, re.DOTALL):
        for name in re.findall(r"ANYGEMM_(\w+) *=", body):
            yield f"(int)ANYGEMM_{name} == (int)RELEASED_{name}"

    for name, body in re.findall(r"struct anygemm_(\w+) \{(.*?)\}", text, re.DOTALL):
        new, old = f"anygemm_{name}", f"released_{name}"
        yield f"sizeof({new}) {'>=' if 'struct_size' in body else '=='} sizeof({old})"
        for field in re.findall(r"(\w+)(?:\[\w+\])*[,;]", body):
            if field.startswith("reserved"):
                continue
            yield f"offsetof({new}, {field}) == offsetof({old}, {field})"
            for measure in ("sizeof", "__builtin_classify_type"):
                yield f"{measure}((({new}*)0)->{field}) == {measure}((({old}*)0)->{field})"

    for name in function_names(text) + re.findall(r"static inline \w+ (\w+)", text):
        yield f"sizeof(&{name}) > 0"


def breaks(released, current):
    """The compiler's complaints, or nothing if the current header has only grown."""
    text = declarations(released)
    renamed = text.replace("anygemm_", "released_").replace("ANYGEMM_", "RELEASED_")
    assertions = [f'_Static_assert({test}, "{test}");' for test in conditions(text)]
    # C accepts a second declaration only if it agrees with the first.
    repeated = re.findall(PROTOTYPE, text) + re.findall(r"typedef [^{;]+;", text)
    source = [current, "#include <stddef.h>", renamed, *assertions, *repeated]
    result = compiler("\n".join(source), "-fsyntax-only")
    return result.stderr if result.returncode != 0 else ""


def edited(header, old, new):
    assert header.count(old) == 1
    return header.replace(old, new)


@pytest.mark.parametrize("version", RELEASES)
def test_header_has_only_grown(version):
    assert breaks(RELEASES[version], CURRENT) == ""


@pytest.mark.parametrize("version", RELEASES)
def test_library_keeps_its_soname_and_symbols(version):
    def listing(*command):
        library = os.environ["ANYGEMM_LIBRARY"]
        return subprocess.check_output([*command, library], text=True)

    released = set(function_names(declarations(RELEASES[version])))
    assert len(released) == RELEASES[version].count("\nANYGEMM_API ")
    assert released <= set(listing("nm", "--dynamic", "--defined-only").split())
    soname = re.search(r"SONAME +(\S+)", listing("objdump", "--private-headers"))[1]
    assert soname == f"libanygemm.so.{version.split('.')[0]}"


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("ANYGEMM_TIMEOUT = 6", "ANYGEMM_TIMEOUT = 9", "ANYGEMM_TIMEOUT"),
        ("ANYGEMM_Q5_0 = 7,", "", "ANYGEMM_Q5_0"),
        ("uint64_t m, n, k;", "uint64_t n, m, k;", "offsetof(anygemm_problem, m)"),
        ("double alpha, beta;", "uint64_t alpha, beta;", "->alpha"),
        ("uint64_t b_period;", "uint32_t b_period, spare;", "->b_period"),
        ("message[1020];", "message[1020], more[4];", "sizeof(anygemm_error)"),
        ("uint32_t thread_count", "uint64_t thread_count", "anygemm_multiply_cpu"),
        ("anygemm_wait(", "anygemm_finish(", "anygemm_wait"),
        ("uint32_t severity, ", "", "anygemm_log"),
    ],
)
def test_a_break_is_named(old, new, named):
    assert named in breaks(FIRST, edited(FIRST, old, new))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("ANYGEMM_W8 = 16", "ANYGEMM_W8 = 16, ANYGEMM_LATER = 99"),
        ("} anygemm_problem;", "uint64_t later; } anygemm_problem;"),
        ("uint32_t reserved_2;", "uint32_t taken_into_use;"),
    ],
)
def test_growth_is_no_break(old, new):
    assert breaks(FIRST, edited(FIRST, old, new)) == ""
