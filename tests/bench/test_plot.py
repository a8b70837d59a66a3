"""What scripts/plot.py draws from a report, and what it refuses."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts" / "plot.py"


def group(n, ratio, level="run"):
    own = {"side": "anygemm", "determinism": level, "precision": "f32, f16 in"}
    case = {"m": 8, "n": n, "k": 32, "batch": 1, "allowed_narrowing": ["f16"]}
    return {
        "case": case | {"a": {"type": "q4_0"}},
        "rows": [
            own | {"speedup_over": {"ggml": ratio} if ratio else {}},
            {"side": "ggml", "precision": "its default"},
        ],
    }


def plot(folder, text, *arguments):
    (folder / "in.json").write_text(text)
    return subprocess.run(
        [sys.executable, SCRIPT, "in.json", "-o", "out.svg", *arguments],
        cwd=folder,
        capture_output=True,
        text=True,
        check=False,
    )


def report(*groups):
    head = {"format_version": 1, "device": "A card", "driver": "1.2"}
    return json.dumps(head | {"peers": {"ggml": "0.27"}, "groups": groups})


def test_a_plot_counts_the_losses_and_names_the_card_and_both_precisions(tmp_path):
    groups = group(1, 0.5), group(8, 8), group(9, None), group(8, 99, "batch")
    done = plot(tmp_path, report(*groups), "--axis", "tokens")
    assert done.returncode == 0, done.stderr
    picture = (tmp_path / "out.svg").read_text()
    for words in [
        "2 cases at the run level: geometric mean 2.00x, least 0.50x, 1 below 1",
        "A card, driver 1.2, beside ggml 0.27",
        "anygemm: f32, f16 in",
        "ggml: its default",
    ]:
        assert words in picture


def test_a_ratio_through_the_plugin_names_the_plugins_precision(tmp_path):
    case = group(1, 2)
    own, peer = case["rows"]
    own |= {"host_time_beside_ggml": "plugin", "plugin": {"precision": "f32, int8 in"}}
    peer["ggml_backend"] = True
    assert plot(tmp_path, report(case)).returncode == 0
    assert "anygemm: f32, int8 in (plugin)" in (tmp_path / "out.svg").read_text()


def test_attention_is_a_series_beside_the_gemms(tmp_path):
    attention = group(1, 8)
    attention["case"] = {"attention": "", "queries": 4, "flops": 1e6, "k_type": "q8_0"}
    done = plot(tmp_path, report(group(1, 2), attention))
    assert done.returncode == 0, done.stderr
    picture = (tmp_path / "out.svg").read_text()
    assert "q8_0 cache" in picture
    assert "2 cases at the run level: geometric mean 4.00x" in picture


@pytest.mark.parametrize(
    ("text", "words"),
    [("{", "cannot be read"), ("[]", "is not a file of"), (report(), "no case")],
)
def test_a_file_with_nothing_to_plot_is_refused(tmp_path, text, words):
    done = plot(tmp_path, text)
    assert done.returncode == 1
    assert words in done.stderr
    assert not (tmp_path / "out.svg").exists()
