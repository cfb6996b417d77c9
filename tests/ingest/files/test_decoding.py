import io

import pytest

from ingest.errors import SpeedstatsError
from ingest.files import decoding


def decoded(data):
    warnings = []
    return "".join(decoding.decoded(decoding.unpacked(io.BytesIO(data)), warnings.append)), warnings


@pytest.mark.parametrize("sign", "µ−…±✅")
def test_utf8_with_one_odd_sign_is_not_taken_for_a_code_page(sign):
    text = f"The last two runs of `sort` really did differ ({sign}4%), so run it again.\n"
    assert decoded(text.encode()) == (text, [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32", "gb18030"])
def test_a_coloured_log_is_text(encoding):
    text = "\x1b[32m✔️ 多卡训练 resnet50 time: 128.7ms (= 12870.1ms / 100)\x1b[0m\n" * 20
    assert decoded(text.encode(encoding))[0] == text


@pytest.mark.parametrize("rows", [0, 3000])
@pytest.mark.parametrize(
    ("row", "encoding"), [("parse,5,µs", "cp1252"), ("Añadir,5,ms", "cp1252"), ("排序,5,ms", "gb18030")]
)
def test_a_few_signs_of_a_code_page_are_read_rightly(row, encoding, rows):
    filler = "x,1,ms\n" * rows
    text = f"benchmark,value,unit\n{filler}{row}\n{filler * 2}"
    assert decoded(text.encode(encoding))[0] == text


@pytest.mark.parametrize("size", [100, 101, 102])
def test_the_first_chunk_may_end_inside_a_character(monkeypatch, size):
    monkeypatch.setattr(decoding, "_CHUNK_BYTES", size)
    text = "Speed stats ✔️ of this run: " + "多卡训练" * 20
    assert decoded(text.encode()) == (text, [])


def test_a_file_cut_inside_a_character_says_so():
    text, [warning] = decoded("Café is open ✅".encode()[:-1])
    assert text == "Café is open \ufffd"
    assert "lost" in warning


def test_an_archive_is_refused():
    with pytest.raises(SpeedstatsError, match="not plain text"):
        decoded(b"PK\3\4" + bytes(range(256)) * 9)
