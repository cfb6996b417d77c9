import pytest

from speedstats.answers.quantities import against, change_of, figure_of, moved


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (0.000012, "ms", "12.00 ns"),
        (0.35, "ms", "350.0 µs"),
        (139.64, "ms", "139.6 ms"),
        (1500, "ms", "1.500 s"),
        (90_000, "ms", "90.0 s"),
        (180_000, "ms", "3.00 min"),
        (0, "B", "0 B"),
        (512, "B", "512 B"),
        (3.5 * 2**20, "B", "3.50 MiB"),
        (1_234_567.8, "instructions", "1,234,568 instructions"),
        (0.5, "", "0.500"),
        (0.00012, "J", "0.00012 J"),
        (None, "ms", "–"),
    ],
)
def test_a_value_is_shown_in_a_multiple_of_its_unit_that_suits_it(value, unit, text):
    assert figure_of({"value": value, "unit": unit, "rate": None}, "value") == text


def test_a_time_that_was_printed_as_a_rate_is_shown_as_that_rate():
    assert figure_of({"value": 0.004, "unit": "ms", "rate": "ops/s"}, "value") == "250,000 ops/s"


@pytest.mark.parametrize(
    ("pct", "unit", "rate", "signed", "words"),
    [
        (9.7, "ms", None, "+9.7%", "9.7% slower"),
        (25, "ms", "ops/s", "−20.0%", "20.0% slower"),
        (-75, "ms", "ops/s", "+300%", "300% faster"),
        (147.2, "ms", None, "+147%", "147% slower"),
        (-99.999, "ms", None, "−99.99%", "99.99% faster"),
        (-0.04, "ms", None, "0.0%", "unchanged"),
        (12, "B", None, "+12.0%", "12.0% larger"),
        (-100, "allocs/op", None, "−100.0%", "down to zero"),
        (None, "allocs/op", None, "–", "up from zero"),
    ],
)
def test_a_change_agrees_with_the_figures_as_they_are_shown(pct, unit, rate, signed, words):
    row = {"change_pct": pct, "unit": unit, "rate": rate}
    assert (change_of(row), moved(row)) == (signed, words)


def test_a_time_of_which_more_is_better_is_not_called_slower():
    assert moved({"change_pct": 100, "unit": "ms", "rate": None, "worse": -1}) == "100% better"


def test_against_the_reference_it_is_a_ratio_of_times():
    assert against(22.4 / 39.1, "PyTorch") == "1.75× PyTorch's time"
    assert against(2.5) == "0.40× the time"
