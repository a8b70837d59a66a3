"""Several modules in one process, each with a BLAS of its own, which prints its name when it is called."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import FORCED, NAMINGS, ON_DEVICE, OPENBLAS64, TESTERS

HERE = Path(__file__).parent
WIDTHS = {"a": "int", "b": "int", "wide": "long"}
RENAMED = {
    "old": "{}64_",
    "scipy": "scipy_{}",
    "numpy": "scipy_{}64_",
    "twin": "scipy_{}64_",
}


def renaming(naming, *symbols):
    """The compiler's options that give a program's symbols and integers this naming."""
    integer = "long" if naming.endswith("64_") else "int"
    return [f"-DINTEGER={integer}", *(f"-D{s}={naming.format(s)}" for s in symbols)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, cache):
    folder = tmp_path_factory.mktemp("modules")

    def link(name, *arguments, compiler="CC"):
        common = ["-O2", "-shared", "-fPIC", "-L.", "-Wl,--no-as-needed,-rpath,$ORIGIN"]
        command = [os.environ[compiler], *common, "-o", name, *arguments]
        subprocess.run(command, cwd=folder, check=True)

    for name, naming in RENAMED.items():
        options = renaming(naming, "dgemm_", "cblas_dgemv")
        link(f"lib{name}.so", HERE / "small_blas.c", f'-DNAME="{name}"', *options)
        link(f"{name}.so", HERE / "caller.c", *options, f"-l{name}", "-Wl,-z,lazy")
    for name, integer in WIDTHS.items():
        blas = [HERE / "small_blas.c", f'-DNAME="{name}"', f"-DINTEGER={integer}"]
        caller = [HERE / "caller.c", f"-DINTEGER={integer}"]
        link(f"lib{name}.so", *blas)
        link(f"{name}.so", *caller, f"-l{name}", "-Wl,-z,lazy")
        link(
            f"hardened_{name}.so",
            *caller,
            f"-l{name}",
            "-DHANDS_OUT_A_POINTER",
            "-fno-plt",
            "-Wl,-z,now,-z,relro",
        )
    # The rest have the last width.
    link("whole.so", *blas, caller[0], "-Wl,--hash-style=sysv")
    link("bare.so", *caller, "-lwide", "-nostartfiles")
    link("early.so", *caller, "-lwide", "-DCALLS_AS_IT_LOADS")
    link("underlinked.so", *caller)
    link("parent.so", "-l:underlinked.so", "-lwide")
    link(
        "linked.so",
        *caller,
        os.environ["BLAS_LIBRARY"],
        "-lwide",
        f"-Wl,-rpath,{Path(os.environ['BLAS_LIBRARY']).parent}",
    )
    (folder / "libalias.so").symlink_to("libwide.so")
    link("aliased.so", *caller, "-lalias")
    link(
        "openblas.so",
        *caller,
        OPENBLAS64 / "libopenblas64.so.0",
        f"-Wl,-rpath,{OPENBLAS64}",
    )

    # As conda's PyTorch does, this module needs newer runtimes than the system's, which lie beside it.
    (folder / "newer").mkdir()
    for name, symbol in (
        ("libstdc++.so.6", "integer_bytes"),
        ("libgcc_s.so.1", "check_gemm"),
    ):
        (folder / "version").write_text(f"NEWER {{ global: {symbol}; local: *; }};")
        link(f"newer/{name}", *caller, f"-Wl,-soname,{name},--version-script=version")
    (folder / "modern.c").write_text(
        "int integer_bytes(void), check_gemm(int); void* uses[] = {integer_bytes, check_gemm};"
    )
    link("newer/modern.so", "modern.c", "newer/libstdc++.so.6", "newer/libgcc_s.so.1")
    return folder


def host(preloader, folder, steps, **settings):
    return preloader.run(
        sys.executable, "-BS", HERE / "host.py", folder, *steps.split(", "), **settings
    )


PROGRAMS = {
    "two of one width": "now a, now b, gemm b 2, gemm a 2, gemm b 2, gemm a 170, gemm b 170",
    "the wide one first": "now wide, gemm wide 2, now a, gemm a 2, reversed_gemv a, reversed_gemv wide",
    "tail calls": "now a, now wide, now b, tail wide, tail a, tail b, tail wide, tail a",
    "lazy tail calls": "lazy a, tail a, lazy wide, lazy b, tail wide, tail b, tail a, tail wide",
    "read-only tables and pointers": "now hardened_wide, now hardened_a, pointer hardened_wide, pointer hardened_a, tail hardened_wide, tail hardened_a",
    "unloading": ", ".join(f"now {m}, tail {m}, tail {m}, unload {m}" for m in WIDTHS),
    "a global one first": "global a, now b, tail b, gemm b 2, lazy hardened_b, tail hardened_b",
    "a global one later": "now wide, global a, tail wide, tail a",
    "a global one before a lazy call": "lazy b, global a, tail b, gemm b 2",
    "a global one after a lazy call": "now a, lazy b, tail b, global libwide, tail b, tail a",
    "a global one before the only lazy call": "lazy b, global liba, gemm b 2, lazy hardened_b, tail b",
    "a global one and dlsym": "now a, global libwide, dlsym 8, dlsym 8, tail a",
    "one that is made global": "now a, now libwide, global libwide, dlsym 8, tail a",
    "a global one that is closed": "global libwide, now underlinked, close libwide, tail underlinked",
    "deep binding": "global a, deep wide, tail wide, tail a",
    "a BLAS inside the module": "now a, tail a, now whole, tail whole, tail whole, unload whole, tail a",
    "no start-up code": "now a, tail a, now bare, tail bare, tail a, tail bare",
    "the BLAS of the parent": "now a, now parent, tail parent, tail a",
    "a link to a loaded file": "now a, now wide, now aliased, tail aliased",
    "more than 32 bits": "now a, now wide, distant_column wide",
    "every naming": ", ".join(
        f"{verb} {m}" for verb in ("now", "tail", "tail") for m in ("a", *RENAMED)
    ),
    "lazy calls under one other naming": "lazy numpy, lazy twin, tail twin, tail numpy, tail twin",
    "a global one of another naming": "now a, now numpy, global libtwin, now scipy, tail a, tail numpy, tail scipy",
    "a thunk that passes to another naming": ", ".join(
        f"now {m}, tail {m}, tail {m}, unload {m}" for m in ("a", *RENAMED, "b")
    ),
    "more than 32 bits under another naming": "now numpy, reversed_gemv numpy, distant_column numpy",
    "an argument that only the reference refuses": "now a, empty_sum a",
}


@pytest.mark.parametrize("steps", PROGRAMS.values(), ids=PROGRAMS)
def test_calls_go_where_they_would_have_gone(preloader, folder, steps):
    expected = host(preloader, folder, steps, LD_PRELOAD="").output.split()
    assert expected
    assert host(preloader, folder, steps, ANYGEMM_LOG="").output.split() == expected
    counted = host(preloader, folder, steps)
    assert counted.output.split() == expected
    assert counted.counts


def test_modules_that_link_us_and_a_blas_reach_that_blas(preloader, folder):
    run = host(
        preloader,
        folder,
        "now a, now linked, tail linked, gemm linked 170, tail a",
        LD_PRELOAD="",
    )
    assert run.output.split() == ["wide", "wide", "a"]
    assert run.counts["dgemm_"]["next"] == 2


def test_a_caller_without_a_blas_borrows_only_one_of_its_width(preloader, folder):
    run = host(preloader, folder, "now wide, dlsym 4, now a, dlsym 4, close a, dlsym 4")
    assert run.output.split() == ["a", "a"]
    assert run.counts["dgemm_"]["own"] == 1


def test_more_libraries_than_thunks_still_get_their_calls(preloader, folder, tmp_path):
    names = [f"copy{i}" for i in range(17)]
    for name in names:
        shutil.copy(folder / "whole.so", tmp_path / f"{name}.so")
    steps = ", ".join(f"now {name}, tail {name}" for name in names)
    run = host(preloader, tmp_path, steps, ANYGEMM_DETERMINISM="portable")
    assert run.output.split() == ["wide"] * 17
    assert run.log.count("too many were loaded") == 1
    steps = ", ".join(f"now {name}, tail {name}, unload {name}" for name in names)
    assert host(preloader, tmp_path, steps).counts["dgemm_"]["next"] == 17


def test_the_device_takes_both_widths_and_leaves_the_rest(preloader, folder):
    steps = "now a, now wide, gemm a 9, gemm wide 9, reversed_gemv a, reversed_gemv wide, distant_column wide, empty_sum a"
    run = host(preloader, folder, steps, **ON_DEVICE)
    assert run.counts["dgemm_"]["device"] == run.counts["cblas_dgemv"]["device"] == 2
    assert run.output.split() == ["wide", "wide", "a"]


@pytest.mark.parametrize("driver", [None, "lavapipe"])
def test_debians_openblas_with_64_bit_integers(preloader, folder, driver):
    # From 2^33 operations the library first times that BLAS on GEMMs of its own.
    steps = f"now a, now openblas, gemm openblas {9 if driver else 1640}, reversed_gemv openblas, reversed_gemv openblas, tail a"
    run = host(
        preloader,
        folder,
        steps,
        driver=driver,
        **(FORCED if driver else {"ANYGEMM_LOG": ""}),
    )
    if driver:
        assert run.places("dgemm_") == run.places("cblas_dgemv") == {"device"}
    else:
        assert run.output.split() == ["a"]


def test_a_module_gets_its_own_newer_runtimes(preloader, folder):
    """Even after our own code has multiplied, and has looked for a device."""
    run = host(preloader, folder, "dlsym 4, global libwide, now newer/modern", **FORCED)
    assert run.places("dgemm_") == {"own"}


def test_an_exception_from_xerbla_reaches_the_program(preloader, tmp_path):
    """Octave's handler throws one."""
    source = """
        extern "C" void xerbla_(const char*, const int* place, unsigned long) { throw *place; }
        extern "C" void dger_(const int*, ...);
        int main() {
          const int bad = -1;
          const double one = 1;
          try { dger_(&bad, &bad, &one, &one, &bad, &one, &bad, &one, &bad); } catch (int place) { return place - 1; }
          return 1;
        }"""
    for library in (os.environ["BLAS_LIBRARY"], TESTERS / "libraries/libblas.so.3"):
        command = [
            os.environ["CXX"],
            "-xc++",
            "-",
            "-xnone",
            library,
            "-o",
            tmp_path / "throws",
        ]
        subprocess.run(command, input=source, text=True, check=True)
        assert preloader.run(tmp_path / "throws").counts["dger_"]["refused"] == 1


@pytest.mark.parametrize("naming", NAMINGS)
def test_each_naming_has_its_own_handlers(preloader, tmp_path, naming):
    source = """
        #include <stdio.h>
        void xerbla_(const char* name, const INTEGER* place, size_t length) { printf("%.*s%d\\n", (int)length, name, (int)*place); }
        void cblas_xerbla(INTEGER place, const char* name, const char* format, ...) { printf("%s %d\\n", name, (int)place); }
        void dsyr_(const char*, const INTEGER*, void*, void*, const INTEGER*, void*, const INTEGER*);
        void cblas_dsyr(int, int, INTEGER, double, void*, INTEGER, void*, INTEGER);
        int main(void) {
          const INTEGER one = 1, zero = 0;
          double x = 1;
          dsyr_("L", &one, &x, &x, &zero, &x, &one);
          cblas_dsyr(101, 121, 1, 1, &x, 1, &x, 0);
        }"""
    options = renaming(naming, "xerbla_", "cblas_xerbla", "dsyr_", "cblas_dsyr")
    files = ["-xc", "-", "-xnone", os.environ["BLAS_LIBRARY"], "-o", tmp_path / "bad"]
    command = [os.environ["CC"], *options, *files]
    subprocess.run(command, input=source, text=True, check=True)
    expected = ["DSYR  5", naming.format("cblas_dsyr") + " 8"]
    assert preloader.run(tmp_path / "bad").output.splitlines() == expected


def test_a_constructor_that_runs_before_ours_reaches_the_device(preloader, folder):
    (folder / "empty.c").write_text("int main(void) { return 0; }")
    program = ["empty.c", "-Wl,--no-as-needed", folder / "early.so", "-o", "early"]
    subprocess.run([os.environ["CC"], *program], cwd=folder, check=True)
    run = preloader.run(folder / "early", **ON_DEVICE)
    assert run.places("dgemm_") == {"device"}


def test_a_thread_is_cancelled_only_after_its_call(preloader, folder):
    run = host(preloader, folder, "now a, cancelled_gemm a", **FORCED)
    assert run.output.split() == ["a"]
