import pytest

from ingest.model import REPORT_MARKER, Notice
from ingest.settings import Settings
from tests.ingest.samples import DDP, body, output, read, result, timing

BACKWARD = ", backward is enabled"
LOADER = """OneFlow swin dataloader time: 0.040s (= 7.957s / 200, num_workers=8)
PyTorch swin dataloader time: 0.022s (= 4.442s / 200, num_workers=8)
Relative speed: 0.558 (= 0.022s / 0.040s)"""


def names(*results):
    return [each.benchmark.name for each in read(body(*results)).measurements]


def figures(run):
    return [(each.benchmark.batch_size, each.value, each.reference) for each in run.measurements]


def test_a_time_is_the_total_over_the_iterations_not_the_rounded_mean():
    run = read(body(LOADER))
    [loader] = run.measurements
    assert (loader.value, loader.reference) == pytest.approx((39.785, 22.21))
    assert loader.resolution == pytest.approx(1 / 200)  # the total is printed to a millisecond
    assert (loader.benchmark.name, loader.iterations) == ("swin dataloader, 8 workers", 200)
    assert (run.runner, loader.printed_speed, run.warnings) == ("GeForce GTX 1080", 0.558, ())


@pytest.mark.parametrize("printed", ["0.140s (= 13.960s", "0.140 (= 13.960", "139.6ms (= 13960.0ms"])
def test_a_change_of_unit_is_no_change_of_speed(printed):
    [found] = read(
        body(f"OneFlow resnet50 time: {printed} / 100, input_shape=[16, 3, 224, 224])")
    ).measurements
    assert (found.benchmark.name, found.reference) == ("resnet50, batch 16", None)
    assert found.value == pytest.approx(139.6)


@pytest.mark.parametrize("ratio", ["", "Relative speed: 1.50 (= 150.0ms / 100.0ms"])
def test_pytorch_may_come_first_with_the_ratio_missing_or_unclosed(ratio):
    pairs = [f"{timing('PyTorch', 150, n)}\n{timing('OneFlow', 100, n)}\n{ratio}" for n in (16, 8)]
    run = read(body(*pairs))
    assert (figures(run), run.warnings) == ([(16, 100, 150), (8, 100, 150)], ())


@pytest.mark.parametrize(
    ("passed", "failed"), [("✔️", "❌"), ("✔", "❌️"), (":heavy_check_mark:", ":x:"), ("Γ£ö∩╕Å", "Γ¥î")]
)
def test_both_gates_are_read(passed, failed):
    [found] = read(body(f"{failed} " + result(100, mark=f"{passed} "))).measurements
    assert (found.time_gate, found.speed_gate) == ("fail", "pass")


@pytest.mark.parametrize(
    ("labels", "name", "qualifiers"),
    [
        (BACKWARD, "resnet50, batch 16", None),
        (", backward is disabled", "resnet50, batch 16, forward only", "forward only"),
        (DDP, "resnet50, DDP, batch 16, world size 2", None),
        (", ddp, world size=4", "resnet50, DDP, batch 16, world size 4", "world size 4"),
        (", ddp", "resnet50, DDP, batch 16", None),
        (", graph (eager off), amp", "resnet50, batch 16, amp, graph (eager off)", "amp, graph (eager off)"),
    ],
)
def test_labels_tell_benchmarks_apart(labels, name, qualifiers):
    [found] = read(body(result(100, labels=labels))).measurements
    assert (found.benchmark.name, found.benchmark.qualifiers) == (name, qualifiers)


def test_other_models_and_image_sizes_are_other_benchmarks():
    assert names(
        result(100).replace("224, 224", "384, 384"),
        result(100).replace("3, 224, 224", "512"),
        result(100).replace("resnet50", "Mobile_Net V2 x1.5"),
    ) == ["resnet50, batch 16, 384×384", "resnet50, batch 16, input 512", "Mobile_Net V2 x1.5, batch 16"]


def test_a_second_unlabelled_block_is_ddp_even_where_the_first_has_a_gap():
    run = read(body(*(result(100, batch, BACKWARD) for batch in (8, 4, 16, 8, 4))))
    assert [each.benchmark.mode for each in run.measurements] == ["single"] * 2 + ["ddp"] * 3
    inferred = run.measurements[2].benchmark
    [labelled] = read(body(result(100, labels=DDP))).measurements
    assert (inferred.name, inferred.world_size) == ("resnet50, DDP (inferred), batch 16", None)
    assert inferred.family == labelled.benchmark.family == "resnet50, DDP, batch 16"


@pytest.mark.parametrize(("labels", "batches"), [("", (16, 8, 16, 8)), (BACKWARD, (16, 16, 8, 8))])
def test_outside_that_layout_a_repeat_is_a_repeated_measurement(labels, batches):
    assert names(*(result(100, n, labels) for n in batches)) == [f"resnet50, batch {n}" for n in batches]


def test_noise_between_and_inside_lines_is_passed_over():
    ours, theirs, ratio = result(100).split("\n")
    lines = [
        "+ grep 'Relative speed: 1.00'",
        f"loaded library: /usr/lib/libibverbs.so.1{ours}",
        "OneFlow GPU used (rank 0): 0 MiB",
        "",
        "*****************************************",
        f"{theirs}loaded library: ",
        "awk '/Relative speed:/ {print}'",
        ratio,
    ]
    run = read(body("\n".join(lines)))
    assert (figures(run), run.measurements[0].printed_speed, run.warnings) == ([(16, 100, 150)], 1.5, ())


@pytest.mark.parametrize(
    "bad", ["nanms (= nanms / 100", "0.0ms (= 0.0ms / 100", "9.0ms (= 900.0ms / 0", "infms (= 1e999ms / 100",
            "-1.0ms (= -100.0ms / 100", "9,5ms (= 950,0ms / 100"]
)  # fmt: skip
def test_one_invalid_time_is_one_warning_and_its_partner_joins_no_neighbour(bad):
    results = [result(100, batch, reference=100 + batch) for batch in (16, 8, 4, 2, 1)]
    results[2] = results[2].replace("100.0ms (= 10000.0ms / 100", bad)
    run = read(body(*results))
    assert figures(run) == [(batch, 100, 100 + batch) for batch in (16, 8, 2, 1)]
    [warning] = run.warnings
    assert (warning.line_number, warning.family) == (15, "resnet50, batch 4")
    assert bad in warning.line


@pytest.mark.parametrize("which", range(3))
def test_a_line_cut_anywhere_never_gives_a_wrong_figure(which):
    lines = result(123.4, reference=156.7).split("\n")
    for length in range(1, len(lines[which])):
        cut = [line[:length] if n == which else line for n, line in enumerate(lines)]
        run = read(body(result(50, 32), "\n".join(cut), result(70, 8)))
        kept = [[], [(16, 123.4, None)], [(16, 123.4, 156.7)]][which]
        assert figures(run) == [(32, 50, 150), *kept, (8, 70, 150)]
        assert {each.printed_speed for each in run.measurements} <= {3.0, 1.27, 2.14, None}
        assert run.warnings or which == 2


def test_a_lost_gate_is_a_warning_and_the_figures_are_kept():
    run = read(body(result(100, mark="?? ")))
    assert (figures(run), run.measurements[0].speed_gate) == ([(16, 100, 150)], None)
    assert "encoding" in run.warnings[0].reason


def test_the_data_loaders_lone_ratios_of_march_2022_are_no_warnings():
    run = read(body(result(100), *["Relative speed: 2.10 (= 5.1s / 10.7s)"] * 3, result(50, 8)))
    assert (figures(run), run.warnings) == ([(16, 100, 150), (8, 50, 150)], ())
    assert read(body(result(100), "Relative speed: 1.50 (= 150.0ms / 100.0ms)")).warnings


@pytest.mark.parametrize(
    ("text", "job"),
    [
        ("CI failed, removing label automerge", "CI"),
        ("Static analysis with clang failed. PR label automerge was removed", "Static analysis with clang"),
    ],
)
def test_the_bots_other_words_for_a_failure_are_notices_too(text, job):
    assert read(text).job == job


def test_an_empty_comment_is_an_empty_run():
    run = read(body())
    assert (run.measurements, run.runner, run.warnings) == ((), None, ())


def test_only_configured_authors_make_runs():
    text = body(result(100))
    assert read(text, "dev") is None
    assert read(text, "Dev", Settings(authors=("dev",))).measurements
    assert all(read(text, login).measurements for login in ("github-actions", "app/github-actions"))


@pytest.mark.parametrize("author", ["github-actions[bot]", None])
def test_a_quote_or_our_own_report_is_never_a_run(author):
    text = body(result(100))
    assert read("".join(f"> {line}\n" for line in text.split("\n")) + "\nIs this noise?", author) is None
    assert read(f"{REPORT_MARKER}\n{text}", author) is None


def test_pasted_output_needs_no_heading():
    assert read(output(result(100)), None).measurements
    assert read(output(result(100))) is None


def test_a_failed_job_is_a_notice():
    text = "CI failed when running job: Build cu10.2. PR label automerge has been removed"
    assert read(text) == Notice("Build cu10.2")
    assert read(text, "dev") is None
