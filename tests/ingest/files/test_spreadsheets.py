"""Tables of results, from the file to its runs, in memory."""

import io
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from ingest.errors import SpeedstatsError
from ingest.files import spreadsheets
from ingest.files.contents import read_contents
from ingest.formats.parsing import Parser
from ingest.settings import Settings
from tests.ingest.result_samples import SHA, TABLE

PARSER = Parser(Settings())


def read(file):
    """The runs of a file, and its warnings."""
    contents = read_contents(io.BytesIO(file if isinstance(file, bytes) else file.encode()), PARSER.is_bot)
    return [
        run for each in contents.results for run in PARSER.runs_of_file(each.content, None)
    ], contents.warnings


def sections(file):
    runs, warnings = read(file)
    assert not warnings
    return [[each.benchmark.section for each in run.measurements] for run in runs]


def day(number):
    return datetime(2024, 1, number, tzinfo=UTC)


def parquet(text):
    out = io.BytesIO()
    pl.read_csv(text.encode(), try_parse_dates=True).with_columns(samples=[1, 2]).write_parquet(out)
    return out.getvalue()


def changed(*pairs):
    text = TABLE
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        text = text.replace(old, new)
    return text


SAVED_AS = {
    "plain": TABLE,
    "german": changed(",", ";", "; ", ", ", "1234.5", "1.234,5", "0.25", "0,25", "2024-01-02", "02.01.2024"),
    "american": changed("1300", '"1,300"', "2024-01-02", "1/2/24", "2024-01-13", "1/13/24"),
    "unicode text": changed(",", "\t", "\t ", ", ", "\n", "\r\n").encode("utf-16"),
    "titled": f"Nightly,,,,\n,,,,\n{changed('commit,date', 'Commit SHA, Date')},,,,\nThe end\n",
    "padded": changed(",", " , ").replace(" ,  wide", ", wide"),
    "two lines in a cell": changed("emit, wide", "emit,\nwide"),
    "day numbers": changed("2024-01-02", "45293", "2024-01-13", "13 Jan 2024"),
    "unit in the heading": changed("value,unit", "Time (ms)", ",ms", "", ",s", " s"),
    "typed": changed(SHA[0], SHA[0].upper(), "1300", "１３００", ",s", ",sec.") + "Total,,,2534.75,\n",
    "parquet": parquet(TABLE),
    "json lines": pl.read_csv(TABLE.encode()).write_ndjson(),
}


@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_a_table_however_saved_reads_like_the_clean_one(saved_as):
    runs, _ = read(SAVED_AS[saved_as])
    assert [
        (run.commit.sha, run.measured_at, m.benchmark.name, m.value) for run in runs for m in run.measurements
    ] == [
        (SHA[0], day(2), "parse", 1234.5),
        (SHA[0], day(2), "emit, wide", 250),
        (SHA[1], day(13), "parse", 1300),
    ]


def test_parquets_durations_are_times():
    out = io.BytesIO()
    pl.DataFrame({"benchmark": ["parse"], "time": [timedelta(microseconds=1500)]}).write_parquet(out)
    [run], _ = read(out.getvalue())
    assert [each.value for each in run.measurements] == [1.5]


def test_rows_with_times_of_their_own_are_one_run_until_a_benchmark_comes_again():
    rows = [f"{SHA[0]},2024-01-02 10:0{n},{name},{n + 1},ms" for n, name in enumerate("abab")]
    runs, _ = read("\n".join(["commit,date,benchmark,value,unit", *rows]))
    assert [[each.value for each in run.measurements] for run in runs] == [[1, 2], [3, 4]]


def test_without_commits_each_date_is_a_run():
    runs, _ = read("date,benchmark,Time (ms)\n2024-01-01,a,1\n2024-01-01,b,1\n2024-01-02,a,2")
    assert [(run.commit, run.measured_at, len(run.measurements)) for run in runs] == [
        (None, day(1), 2),
        (None, day(2), 1),
    ]


def test_an_unknown_column_that_tells_rows_apart_is_a_parameter():
    rows = [f"2024-01-0{n},{SHA[n]},sort,{size},{n}.5,build {n}" for n in (1, 2) for size in (10, 1000)]
    assert (
        sections("\n".join(["Date,Commit,Benchmark,Size,Time (ms),Log", *rows]))
        == [["Size 10", "Size 1000"]] * 2
    )
    assert sections("benchmark,value,unit,threads\na,1,ms,1\na,2,ms,") == [["threads 1", "threads blank"]]


def test_a_column_that_counts_repeats_or_tells_nothing_apart_is_none():
    assert sections("benchmark,Trial,Size,value,unit,Min (ms)\na,1,9,5,ms,4\na,2,9,6,ms,3") == [[None, None]]


@pytest.mark.parametrize(
    "text",
    ["benchmark,value,unit,energy\na,5,ms,1.25\na,6,ms,1.75", "benchmark,Samples,value\na,9,5 ms\na,20,6 ms"],
)
def test_a_column_that_may_be_either_gets_a_warning(text):
    [run], [warning] = read(text)
    assert (len(run.measurements), "differ in the column" in warning) == (2, True)


JMH = """"Benchmark","Mode","Threads","Samples","Score","Score Error (99.9%)","Unit","Param: size"
"a.B.sort","avgt",1,5,2.000000,0.500000,"ms/op",10
"a.B.sort","avgt",1,5,9.000000,NaN,"ms/op",100
"a.B.sort","thrpt",4,5,500.000000,1.000000,"ops/s",10
"a.B.sort:gc.count","thrpt",4,5,3.000000,NaN,"counts",10
"a.B.plain","avgt",1,5,1.000000,0.100000,"ms/op",
"""


def test_jmhs_csv_keeps_its_parameters_modes_and_threads():
    assert sections(JMH) == sections(JMH.replace(",", "\t"))
    assert sections(JMH) == [["size=10", "size=100", "size=10, 4 threads, thrpt", "avgt"]]
    assert [each.spread for each in read(JMH)[0][0].measurements[:2]] == [0.5, None]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TABLE.replace("2024-01-13", "03/01/2024"), "line 4, '03/01/2024' can be read in two ways"),
        ("commit;benchmark;value;unit\nabc;parse;1,234;ms", "line 2, '1,234' can be read in two ways"),
        (TABLE.replace("2024-01-13", "soon"), "'soon' is not a date"),
        (TABLE.replace(SHA[1], "1.23E+45"), "turned the commit into the number"),
        (TABLE.replace('"', ""), "line 3 has more cells"),
        (TABLE.replace('wide"', "wide"), "line 3 is not CSV.*quote"),
        (TABLE.replace(",parse,1234", ',"parse,1234'), "line 2 is not CSV.*quote"),
        ("benchmark,value,unit\n\na,1,ms\n,2,ms", "line 4 has a value but names no benchmark"),
        ("benchmark,value,unit\n", "holds no runs"),
        ("benchmark,value\n" + "a,1\n" * 5, "limit of 4 rows"),
        (parquet("benchmark,value\n" + "a,1\n" * 5), "limit of 4 rows"),
        (parquet("parse,emit\n1,2"), "a table with the columns parse, emit"),
        (parquet(TABLE)[:-9], "looks like Parquet"),
    ],
    ids=range(13),
)
def test_what_is_unclear_is_refused_with_its_cause(monkeypatch, text, cause):
    monkeypatch.setattr(spreadsheets, "MAX_TABLE_ROWS", 4)
    with pytest.raises(SpeedstatsError, match=cause):
        read(text)
