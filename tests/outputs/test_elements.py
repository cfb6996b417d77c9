import polars as pl

from speedstats.outputs import tables
from speedstats.outputs.elements import sentence


def test_text_is_escaped_once_and_only_real_references_become_links():
    once = sentence("it's <b> & #39")
    assert once == 'it\'s &lt;b&gt; &amp; <a href="./pull_request?pr=39">#39</a>'
    assert sentence(once) == once
    assert (once + "<img>").endswith("</a>&lt;img&gt;")


def test_a_column_may_name_any_fact_of_its_rows_and_an_empty_one_is_left_out(sample):
    rows = pl.DataFrame({"benchmark": ["resnet50, batch 16"], "patch": ["#9277"]})
    columns = (
        tables.number("Batch", "batch_size"),
        tables.number("Workers", "num_workers"),
        tables.patch("PR"),
    )
    table = tables.Table(rows, *columns, history=sample)
    assert table.markdown().splitlines() == ["| Batch | PR |", "|--:|:--|", "| 16 | `#9277` |"]
    assert '<a href="./pull_request?pr=9277">#9277</a>' in table.html()
