import pytest

from speedstats.words.quantities import quantity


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
    assert quantity(value, unit) == text


def test_a_time_that_was_printed_as_a_rate_is_shown_as_that_rate():
    assert quantity(0.004, "ms", "ops/s") == "250,000 ops/s"
