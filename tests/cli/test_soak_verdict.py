"""What `anygemm soak` concludes from a journal, and what it does to a profile."""

import html.parser
import json
import re
import shutil
from pathlib import Path

import pytest
from soak_files import (
    advised_arguments,
    ladder_entries,
    profile_of,
    run_entry,
    steady_entries,
    write_journal,
    write_passed_journal,
)

# Written by anygemm 0.1.0. Never edit them.
RELEASED = Path(__file__).parents[1] / "soak" / "released"
RESUME = ["soak", "--resume", "--out", "out"]
PAGE = "out/report.html"
CAUTIOUS = "# Mine\nload_percent = 25%\nsubmission_seconds = 10ms\nmax_batch = 256\n"


@pytest.fixture
def device(anygemm):
    return anygemm.report("devices")["devices"][0]


def limits(load_percent, budget_seconds, max_batch):
    return {
        "load_percent": load_percent,
        "budget_seconds": budget_seconds,
        "max_batch": max_batch,
    }


def sample(seconds, **members):
    return {"event": "sample", "seconds": seconds, **members}


@pytest.mark.device
def test_running_out_of_time_is_no_pass_until_the_rest_has_run(anygemm, device):
    profile = profile_of(anygemm, device)
    profile.write_text(CAUTIOUS)
    small = ["--max-batch", 2, "--memory", 1, "--out", "out"]
    # No device calibrates in a microsecond, so the ladder gets only its first step.
    report = anygemm.report("soak", *small, "--duration", "0.001ms", "--accept-profile")
    assert (report["verdict"], report["profile"]) == ("incomplete", None)
    assert report["headline"].startswith("Incomplete: 9 of 10 steps did not run")
    assert (
        "unchanged: load limit 25%, time budget 10 ms, batches up to 256"
        in anygemm.text(PAGE)
    )
    assert profile.read_text() == CAUTIOUS

    report = json.loads(anygemm.output(*advised_arguments(report["advice"][-1])))
    assert report["verdict"] == "passed"
    assert sum(step["pattern"] == "ladder" for step in report["steps"]) == 10
    attentions = [step for step in report["steps"] if step["shapes"][0]["attention"]]
    assert [step["shapes"][0]["n"] for step in attentions] == [1, 2]
    assert all(step["kernel"].startswith("attention") for step in attentions)
    verified = sum(step["products"] for step in attentions)
    assert f"GEMMs and {verified} attentions were right" in report["headline"]
    assert report["stored_profile"]["now"] == limits(25, 0.01, 2)


@pytest.mark.device
def test_accepting_loosens_nothing_and_keeps_the_old_file(anygemm, device):
    profile = profile_of(anygemm, device)
    linked = anygemm.folder / "dotfile"
    linked.write_text(CAUTIOUS)
    profile.symlink_to(linked)

    def accept(**held):
        write_passed_journal(anygemm.folder / "out", name=device["name"], limits=held)
        return anygemm.output(*RESUME, "--accept-profile")

    text = accept()
    assert "held   load limit 100%, time budget 100 ms, any batch size" in text
    assert "unchanged: load limit 25%, time budget 10 ms, batches up to 256" in text
    assert linked.read_text() == CAUTIOUS

    assert (
        "was: load limit 25%, time budget 10 ms, batches up to 256; "
        "now: load limit 25%, time budget 10 ms, batches up to 64"
    ) in accept(max_batch=64)
    second = linked.read_text()
    assert "load_percent = 25\nsubmission_seconds = 0.01\nmax_batch = 64\n" in second
    accept(load_percent=12)
    assert profile.is_symlink() and "load_percent = 12\n" in linked.read_text()
    copies = sorted(profile.parent.glob("*.old*"))
    assert [copy.read_text() for copy in copies] == [CAUTIOUS, second]

    linked.write_text("load_percent = low\n")
    assert "line 1" in anygemm.refuses(*RESUME, "--accept-profile", "--duration", "1h")


def test_a_released_journal_gives_all_that_its_report_held(anygemm):
    shutil.copytree(RELEASED / "killed-then-passed", anygemm.folder / "out")
    old = anygemm.json("out/report.json")
    del old["headline"], old["advice"]

    def check_within(old, new):
        if isinstance(old, dict):
            for name, value in old.items():
                check_within(value, new[name])
        elif isinstance(old, list):
            for pair in zip(old, new, strict=True):
                check_within(*pair)
        else:
            assert new == old

    check_within(old, anygemm.report(*RESUME))
    page = anygemm.text(PAGE)
    assert "stayed up" not in page and 'class="verdict passed"' not in page
    assert "at a load limit of 100%, the computer, or this program, died" in page


def test_readings_are_labelled_with_what_they_measure(anygemm):
    run = run_entry()
    run["device"].update(
        sensors="sysfs", power_of="the <uncore>", temperature_of="the package"
    )
    readings = sample(1, watts=9, celsius=71, memory_celsius=80, busy_percent=97)
    write_journal(anygemm.folder / "out", run, readings, {"event": "finish"})
    report = anygemm.report(*RESUME)
    assert report["device"]["temperature_of"] == "the package"
    assert (report["peaks"]["memory_celsius"], report["peaks"]["busy_percent"]) == (
        80,
        97,
    )
    page = anygemm.text(PAGE)
    assert "Power of the &#60;uncore&#62;, W" in page and "<uncore>" not in page
    assert "71 C in the package, 80 C in the memory, 97% busy (sysfs)" in page


def test_a_damaged_run_line_does_not_certify_the_limits_that_failed(anygemm):
    out = anygemm.folder / "out"
    shutil.copytree(RELEASED / "killed-then-passed", out)
    text = (out / "journal.jsonl").read_text()
    before, _, after = text.rpartition('{"event":"run"')
    (out / "journal.jsonl").write_text(before + '?"event":"run"' + after)
    report = anygemm.report(*RESUME)
    assert report["profile"] == {**limits(75, 0.05, 2), "file": None}


def test_a_released_journal_that_ran_out_of_time_has_not_passed(anygemm):
    out = anygemm.folder / "out"
    shutil.copytree(RELEASED / "ran-out-of-time", out)
    text = (out / "journal.jsonl").read_text()
    (out / "journal.jsonl").write_text(text.replace('"name":"llvmpipe', '"name":"Gone'))
    report = anygemm.report(*RESUME)
    assert (report["verdict"], report["profile"]) == ("incomplete", None)
    assert "63 of 64 steps did not run" in report["headline"]
    assert len(report["steps"]) == 2 and len(report["samples"]) == 5


def test_a_released_pass_stands_and_says_that_it_lacked_attention(anygemm):
    steps = []
    for number, weights in enumerate(["q4_k", "q6_k", "q8_0", "f16"], 1):
        begin, end = ladder_entries(number, 1)
        begin["shapes"][0]["weights"] = weights
        steps += [begin, end]
    run = run_entry(limits={"max_batch": 1})
    write_journal(anygemm.folder / "out", run, *steps, {"event": "finish"})
    report = anygemm.report(*RESUME)
    assert report["verdict"] == "passed" and "no attention" in report["advice"][0]

    run["ladder_has_attention"] = True
    write_journal(anygemm.folder / "out", run, *steps, {"event": "finish"})
    assert "2 of 6 steps did not run" in anygemm.report(*RESUME)["headline"]


@pytest.mark.device
def test_a_released_schedule_is_finished_as_it_began(anygemm, device):
    run = run_entry(
        device["name"], seconds=0.01, memory_percent=1, limits={"max_batch": 1}
    )
    write_journal(anygemm.folder / "out", run, {"event": "finish"})
    report = anygemm.report(*RESUME)
    assert report["verdict"] == "passed"
    assert sum(step["pattern"] == "ladder" for step in report["steps"]) == 4


@pytest.mark.device
def test_a_power_off_in_attention_keeps_the_largest_batch(anygemm, device):
    begin, _ = ladder_entries(1, 512)
    heads = {"heads": 32, "key_heads": 8}
    begin["shapes"][0].update(weights="f16", m=131072, k=128, attention=heads)
    run = run_entry(device["name"], seconds=0.001, memory_percent=1)
    write_journal(anygemm.folder / "out", {**run, "ladder_has_attention": True}, begin)
    report = anygemm.report(*RESUME)
    assert "attention, 32 heads over 131072 f16 keys, batch 512" in report["faults"][0]
    assert report["settings"]["limits"] == limits(75, 0.05, 16384)
    assert any("shorter context" in advice for advice in report["advice"])


def test_a_step_whose_end_is_lost_is_not_said_to_have_stayed_up(anygemm):
    write_journal(
        anygemm.folder / "out",
        run_entry(patterns=["steady"]),
        steady_entries(1)[0],
        *steady_entries(2),
        sample(1, celsius=60),
        {"event": "finish"},
    )
    assert "lost how step 1 ended" in anygemm.report(*RESUME)["headline"]
    page = anygemm.text(PAGE)
    assert "stayed up" not in page and 'class="verdict passed"' not in page


@pytest.mark.parametrize(
    ("readings", "words"),
    [
        ([60, 61, 60], None),
        ([60, None, None], "not watched from 0:01 on"),
        ([60, None, 60], "not watched for part of the test"),
        ([None, None, None], "not watched: no sensor"),
    ],
)
def test_the_verdict_says_whether_the_temperature_was_watched(anygemm, readings, words):
    samples = [sample(at, celsius=celsius) for at, celsius in enumerate(readings)]
    write_passed_journal(anygemm.folder / "out", *samples)
    report = anygemm.report(*RESUME)
    is_watched = words is None
    assert report["temperature_watched"] == is_watched
    assert (words or "stayed up") in report["headline"]
    assert ("not watched" not in report["headline"]) == is_watched
    assert ('class="verdict passed"' in anygemm.text(PAGE)) == is_watched


def test_the_advised_command_has_every_option_as_it_was_given(anygemm):
    folder = 'it\'s  $HOME; `x` "*" é'
    write_passed_journal(anygemm.folder / folder, limits={"load_percent": 50})
    options = ["--out", folder, "--hwmon-root", folder, "--trace=a&b", "--json"]
    (advice,) = json.loads(anygemm.output("soak", "--resume", *options))["advice"]
    assert advised_arguments(advice) == [
        "soak",
        "--resume",
        *options,
        "--accept-profile",
    ]


def test_the_page_agrees_with_its_plots(anygemm):
    begin, end = steady_entries(
        ended_at=4, verified_flops=2e9, unverified_flops=2e9, product_seconds=1
    )
    write_journal(
        anygemm.folder / "out",
        {**run_entry(patterns=["steady"]), "unix_time": 86400, "release": "9.8.7"},
        begin,
        *(
            sample(at, flops=flops, host_bytes=mebibytes << 20)
            for at, (flops, mebibytes) in enumerate(
                [(0, 80), (2e9, 300), (0, 200), (2e9, 290)]
            )
        ),
        end,
        {"event": "finish", "host_growth_bytes": 4096, "longest_submission_seconds": 2},
    )
    anygemm.output(*RESUME)
    page = anygemm.text(PAGE)
    assert "1970-01-02 00:00 UTC, with anygemm 9.8.7" in page
    assert "80 MiB at first and 300 MiB at most" in page and 'class="legend"' in page
    assert "took 2 s, which is over the time budget" in page
    rate_plot = page[page.index("<figure>") : page.index("</figure>")]
    heights = re.findall(r"[ML][\d.]+ ([\d.]+)", rate_plot)
    assert len(heights) == 3 and len(set(heights)) == 1


def test_outside_text_stays_text_in_the_page(anygemm):
    hostile = "</title></h1><script>alert(1)</script><img src=x onerror='x'> \"&amp;"
    begin, end = ladder_entries(1, 512)
    run = {
        **run_entry(),
        "device": dict.fromkeys(["name", "driver", "sensors"], hostile),
        "unix_time": 1,
        "release": hostile,
    }
    write_journal(
        anygemm.folder / "out",
        run,
        begin,
        {
            "event": "sample",
            "seconds": 1,
            "flops": 3e13,
            "watts": 300,
            "celsius": 70,
            "megahertz": 1900,
            "throttling": hostile,
        },
        {**end, "outcome": "device_lost", "message": hostile, "kernel": hostile},
        {"event": "note", "text": hostile},
        {"event": "finish"},
        {**run, "settings": {"patterns": ["steady"]}},
        *steady_entries(2),
        {"event": "finish"},
    )
    anygemm.output("soak", "--resume", "--out", "out", "--trace", "<img src=x>")
    tags, attributes, texts = set(), set(), []

    class Reader(html.parser.HTMLParser):
        def handle_starttag(self, tag, attrs):
            tags.add(tag)
            attributes.update(name for name, _ in attrs)

        def handle_data(self, data):
            texts.append(data)

    Reader().feed(anygemm.text("out/report.html"))
    assert not tags & {"script", "img", "link"} and not attributes & {
        "src",
        "href",
        "onerror",
    }
    assert f"Soak test of {hostile}" in texts and hostile in texts
    assert {
        "Verified rate, TFLOPS",
        "Power, W",
        "Temperature, °C",
        "Clock, MHz",
    } <= set(texts)
