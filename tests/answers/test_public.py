import pytest

from speedstats.answers.public import comparisons_table


def test_repeats_leave_in_printed_order_with_their_own_figures(story):
    pr, printed = story.open(), [(16, 140.0), (8, 85.0), (16, 154.0), (16, 140.1)]
    story.say(pr, story.body([(batch, ms, 168) for batch, ms in printed], "A"))
    rows = comparisons_table(story.history()).filter(pr=pr)
    assert rows.select("batch_size", "subject_ms").rows() == printed
    assert rows["change_pct"].to_list() == pytest.approx([0, 0, 10, 0], abs=0.5)
    assert rows["relative_speed"].to_list() == pytest.approx([168 / ms for _, ms in printed])
