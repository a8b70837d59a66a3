"""The installed anygemm-plugin, on the oldest and the newest ggml that Debian has. .ci/check-install runs this."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DEPS = ROOT / ".deps"
pytestmark = pytest.mark.skipif(
    "ANYGEMM_PREFIX" not in os.environ, reason="needs an installed anygemm"
)


def run(*command, **options):
    return subprocess.run(
        command,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
        **options,
    )


def anygemm_plugin(*arguments, **options):
    return run(
        Path(os.environ["ANYGEMM_PREFIX"]) / "bin/anygemm-plugin", *arguments, **options
    )


def git(folder, *arguments):
    identity = [
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@anygemm.invalid",
        "-c",
        "commit.gpgsign=false",
    ]
    return subprocess.check_output(
        ["git", "-C", folder, *identity, *arguments], text=True
    ).strip()


def commit_all(folder):
    git(folder, "init", "--quiet")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--no-verify", "--message", "headers")
    return git(folder, "rev-parse", "--short", "HEAD")


def copy_headers(source, target):
    shutil.copytree(source / "include", target / "include")
    (target / "src").mkdir()
    for header in (source / "src").glob("*.h"):
        shutil.copy(header, target / "src")
    shutil.copy(source / "CMakeLists.txt", target)


@dataclass
class Ggml:
    """Debian's packages, which run on their own C library."""

    folder: Path

    @property
    def base(self):
        return next(self.folder.glob("libraries/libggml-base.so.*.*.*"))

    @property
    def version(self):
        return self.base.name.removeprefix("libggml-base.so.")

    @property
    def tests(self):
        return next(self.folder.glob("usr/libexec/**/test-backend-ops"))

    def loader(self, *more_libraries):
        folders = [
            self.folder / "libraries",
            DEPS / "lavapipe/libraries",
            *more_libraries,
        ]
        return [self.folder / "ld.so", "--library-path", ":".join(map(str, folders))]

    def run(self, *command, more_libraries=(), **variables):
        on_lavapipe = {
            "VK_DRIVER_FILES": str(DEPS / "lavapipe/driver.json"),
            "ANYGEMM_DEVICES": "llvmpipe",
            "LP_NATIVE_VECTOR_WIDTH": "256",
            "GALLIVM_PERF": "nopt",
        }
        # ggml finds its CPU backend in the current folder.
        cpu = next(self.folder.glob("libraries/ggml/backends*"))
        return run(
            *self.loader(*more_libraries),
            *command,
            env=os.environ | on_lavapipe | variables,
            cwd=cpu,
        )

    def load_privately(self, plugin, scratch, more_libraries=()):
        subprocess.run(
            [
                "cc",
                Path(__file__).with_name("private_ggml.c"),
                "-o",
                scratch / "private",
                "-ldl",
            ],
            check=True,
        )
        library = next(self.folder.glob("libraries/libggml.so.?"))
        return self.run(
            scratch / "private", library, plugin, more_libraries=more_libraries
        )


OLDEST, NEWEST = Ggml(DEPS / "ggml-oldest-tests"), Ggml(DEPS / "ggml-newest-tests")


@pytest.fixture(scope="module")
def plugins(tmp_path_factory):
    """The oldest's headers come from a git URL, and the newest's from a folder."""
    scratch = tmp_path_factory.mktemp("a folder's name")
    copy_headers(OLDEST.folder / "source", scratch / "repository")
    commit_all(scratch / "repository")
    git(scratch / "repository", "tag", f"v{OLDEST.version}")
    built = {}
    for ggml, headers in [
        (OLDEST, (scratch / "repository").as_uri()),
        (NEWEST, NEWEST.folder / "source"),
    ]:
        output = scratch / "my plugins" / ggml.folder.name
        done = anygemm_plugin(
            "--headers", headers, f"--output={output}", *ggml.loader(), ggml.tests
        )
        assert done.returncode == 0, done.stderr
        assert f"has ggml {ggml.version}" in done.stderr
        built[ggml.folder] = done.stdout.strip()
    return built


@pytest.mark.parametrize("ggml", [OLDEST, NEWEST], ids=["oldest", "newest"])
def test_the_plugin_agrees_with_the_cpu(plugins, ggml):
    operations = "GATED_DELTA_NET,TOP_K_MASK,RMS_NORM,ROPE,ADD_ID,MUL_MAT"
    cases = r"head_size=32,|n_kv=256,|ne=\[64,5,4,3\],v=0|f32,ne_a=\[128,32,2,1\].*mode=2,|n_embd=32,|type_a=f16,type_b=f32,m=16,n=[18],k=256,bs=\[1,1\]"
    done = ggml.run(
        ggml.tests,
        "-b",
        "anygemm0",
        "-o",
        operations,
        "-p",
        cases,
        GGML_BACKEND_PATH=plugins[ggml.folder],
    )
    assert done.returncode == 0, done.stdout[-3000:]
    passed, count = map(
        int, re.search(r"(\d+)/(\d+) tests passed", done.stdout).groups()
    )
    assert passed == count >= 40


@pytest.mark.parametrize("ggml", [OLDEST, NEWEST], ids=["oldest", "newest"])
def test_the_plugin_loads_where_ggml_is_private(plugins, ggml, tmp_path):
    done = ggml.load_privately(plugins[ggml.folder], tmp_path)
    assert done.stdout == "anygemm0\n", done.stderr


def test_a_plugin_that_finds_its_own_ggml_is_still_refused_by_another(
    plugins, tmp_path
):
    if OLDEST.version == NEWEST.version:
        pytest.skip("Debian has one version of ggml")
    done = NEWEST.load_privately(
        plugins[OLDEST.folder], tmp_path, [OLDEST.folder / "libraries"]
    )
    assert done.returncode == 1
    assert f"this plugin was built for ggml {OLDEST.version}" in done.stderr


# Each is a change that ggml could make without a new version.
CHANGES = {
    "none": ("include/ggml.h", "^", ""),
    **{
        table: (
            "src/ggml-backend-impl.h",
            rf"struct ggml_backend_{table} {{",
            r"\g<0> void (*added)(void);",
        )
        for table in ("i", "buffer_i", "buffer_type_i", "device_i", "reg_i")
    },
    "swap": (
        "src/ggml-backend-impl.h",
        r"(\bbool \(\*supports_op\)[^;]*;)(.*?)(\bbool \(\*supports_buft\)[^;]*;)",
        r"\3\2\1",
    ),
    "last call": (
        "src/ggml-backend-impl.h",
        r"\(\*graph_optimize\)[^;]*;",
        r"\g<0> void (*added)(void);",
    ),
    "properties": (
        "include/ggml-backend.h",
        r"struct ggml_backend_dev_props {",
        r"\g<0> size_t added;",
    ),
    "tensor": ("include/ggml.h", r"struct ggml_tensor {", r"\g<0> size_t added;"),
    "graph": ("src/ggml-impl.h", r"struct ggml_cgraph {", r"\g<0> size_t added;"),
    "operation": ("include/ggml.h", r"GGML_OP_ROLL,", r"\g<0> GGML_OP_ADDED,"),
}
CHECKER = """
#include <cstdio>
#include "backend/ggml/backend/compatibility.cpp"
#ifdef RUNNING_COMMIT
const char* ggml_commit() { return RUNNING_COMMIT; }
#endif
int main() { std::printf("[%s]", anygemm::plugin::ggml_mismatch(nullptr).c_str()); }
"""


def mismatch_of(headers, scratch, *definitions):
    (scratch / "check.cpp").write_text(CHECKER)
    folders = [f"-I{folder}" for folder in (ROOT, headers / "include", headers / "src")]
    version = f'-DANYGEMM_GGML_VERSION="{NEWEST.version}"'
    compiler = [
        "c++",
        "-std=c++20",
        "-w",
        version,
        *definitions,
        *folders,
        "-Wl,--allow-shlib-undefined",
    ]
    subprocess.run(
        [
            *compiler,
            scratch / "check.cpp",
            NEWEST.base,
            "-ldl",
            "-o",
            scratch / "check",
        ],
        check=True,
    )
    done = NEWEST.run(scratch / "check")
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("change", CHANGES)
def test_tables_that_differ_within_a_version_are_refused(change, tmp_path):
    copy_headers(NEWEST.folder / "source", tmp_path / "ggml")
    file, old, new = CHANGES[change]
    text, count = re.subn(
        old, new, (tmp_path / "ggml" / file).read_text(), count=1, flags=re.DOTALL
    )
    assert count == 1
    (tmp_path / "ggml" / file).write_text(text)
    found = mismatch_of(tmp_path / "ggml", tmp_path, '-DANYGEMM_GGML_COMMIT=""')
    assert found == "[]" if change == "none" else "a revision of it" in found


@pytest.mark.parametrize(
    ("running", "found"),
    [("1a2b3c4-dirty", "[]"), ("unknown", "[]"), ("1a2b3c5", "[the commit 1a2b3c5]")],
)
def test_another_commit_is_refused(running, found, tmp_path):
    definitions = '-DANYGEMM_GGML_COMMIT="1a2b3c4d5e"', f'-DRUNNING_COMMIT="{running}"'
    assert mismatch_of(NEWEST.folder / "source", tmp_path, *definitions) == found


@pytest.mark.parametrize("form", ["{}", "file://{}"])
def test_the_headers_are_those_of_the_programs_commit(form, tmp_path):
    """The mock's headers stop the compiler with their name."""
    repository = tmp_path / "llama.cpp"
    copy_headers(NEWEST.folder / "source", repository / "ggml")
    commits = {}
    for name in ("wanted", "later"):
        (repository / "ggml/include/ggml.h").write_text(
            f"#include <the-{name}-headers>\n"
        )
        commits[name] = commit_all(repository)
    (tmp_path / "mock.c").write_text(
        f'void ggml_init(void) {{}} const char* ggml_version(void) {{ return "{NEWEST.version}"; }}'
        f'const char* ggml_commit(void) {{ return "{commits["wanted"]}-dirty"; }}'
    )
    (tmp_path / "lib").mkdir()
    subprocess.run(
        ["cc", "-shared", "-fPIC", "mock.c", "-o", "lib/libggml-base.so"],
        cwd=tmp_path,
        check=True,
    )
    done = anygemm_plugin("--headers", form.format(repository), ".", cwd=tmp_path)
    assert done.returncode == 1
    assert "the-wanted-headers" in done.stderr
    assert git(repository, "rev-parse", "--short", "HEAD") == commits["later"]


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ([], 2, "name the program"),
        (["--heders", "x", "true"], 2, "no option --heders"),
        (["true", "--output", "x"], 2, "must stand before the program"),
        (["no-such-program"], 2, "is not a program"),
        (["."], 2, "has no libllama.so"),
        (["true"], 1, "did not load a shared ggml"),
        (["--headers", "nowhere", "GGML"], 2, "neither a folder nor a git URL"),
        (["--headers", ".", "GGML"], 2, "has no ggml/src/ggml-backend-impl.h"),
        (["--headers", "file:///nowhere", "GGML"], 1, "cannot clone"),
    ],
)
def test_bad_usage_is_named(arguments, status, words, tmp_path):
    if "GGML" in arguments:
        arguments = [*arguments[:-1], *NEWEST.loader(), NEWEST.tests]
    done = anygemm_plugin(*arguments, cwd=tmp_path)
    assert done.returncode == status
    assert words in done.stderr
    assert not list(tmp_path.iterdir())
