import gzip
import io
import json
import re

import pytest

from ingest.files import contents, decoding
from ingest.files.sources import InputFile
from ingest.formats.parsing import Parser
from ingest.settings import Settings
from tests.ingest.samples import GITHUB_PAGE, REST, at, dated_page, gh_view, page, run, shown


def parsed(data):
    """What a file holds, without a database: its pull requests, and what each comment is."""
    parser = Parser(Settings())
    found = contents.read_contents(io.BytesIO(data), parser.is_bot)
    assert found.error is None
    return found.pulls, [(c.posted_at, parser(c)) for c in found.comments if parser(c)]


SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "gb18030": lambda text: text.encode("gb18030"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "no-break spaces": lambda text: text.replace(" ", "\u00a0").encode(),
    "indented": lambda text: re.sub("(?m)^", "    ", text).encode(),
    "bare tick": lambda text: text.replace("\ufe0f", "").encode(),
    "colours": lambda text: re.sub("(?m)^(.+)$", "\x1b[1;32m\\1\x1b[0m", text).encode(),
    "actions log": lambda text: re.sub("(?m)^", "2022-03-01T10:00:00.1234567Z ", text).encode(),
    "gh run log": lambda text: re.sub(
        "(?m)^", "speed\tRun tests\t2022-03-01T10:00:00.1234567Z ", text
    ).encode(),
}


@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_text_however_saved_reads_like_the_clean_file(saved_as):
    for text in (page(100, None, title="多卡训练"), dated_page(100), GITHUB_PAGE, shown(100)):
        assert parsed(SAVED_AS[saved_as](text)) == parsed(text.encode())
        assert parsed(text.encode())[1]


@pytest.mark.parametrize(
    "saved_as", ["crlf", "bom", "powershell", "gb18030", "gzip", "colours", "actions log"]
)
def test_json_however_saved_reads_like_the_clean_file(saved_as):
    text = json.dumps(gh_view(7, [run(7, 100)]), indent=2, ensure_ascii=False)
    assert parsed(SAVED_AS[saved_as](text)) == parsed(text.encode())


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(REST[:2]) + json.dumps(REST[2:]),
        json.dumps([REST[:2], REST[2:], []]),
        "\n".join(map(json.dumps, REST)),
    ],
    ids=["joined", "slurped", "lines"],
)
def test_each_shape_of_a_paginated_export_is_read_across_chunks(text, monkeypatch):
    whole = parsed(json.dumps(REST).encode())
    monkeypatch.setattr(decoding, "_CHUNK_BYTES", 70)
    assert parsed(text.encode()) == whole
    assert [posted_at for posted_at, _ in whole[1]] == [at(n) for n in range(4)]


@pytest.mark.parametrize(
    ("name", "pr"),
    [("9277.txt", 9277), ("a/PR_12.html.gz", 12), ("oneflow-pull-8.json", 8), ("31 (1).txt", 31),
     ("x #5 y.htm", 5), ("run2.txt", None), ("2023-01-05.txt", None), ("apr-5.txt", None),
     ("12/notes.txt", None)],
)  # fmt: skip
def test_a_file_name_gives_a_number_only_where_it_clearly_has_one(name, pr):
    assert InputFile(name, None).pr == pr


@pytest.mark.parametrize("wrapping", ["```json\n{}\n```\n", "$ gh api --paginate comments\n{}"])
def test_json_copied_with_its_surroundings_is_still_json(wrapping):
    assert parsed(wrapping.format(json.dumps(REST)).encode()) == parsed(json.dumps(REST).encode())


@pytest.mark.parametrize("remark", ["I commented out a test", "dev commented Mar 1", "Mar 01 '22 10:03 dev"])
def test_a_remark_that_looks_like_another_layout_loses_no_run(remark):
    assert parsed(page(100, 110).replace("Ready.", remark).encode()) == parsed(page(100, 110).encode())
