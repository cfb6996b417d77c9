"""The file formats in which tables leave."""

import io

import polars as pl
import polars.selectors as cs

MEDIA_TYPES = {"csv": "text/csv", "json": "application/json", "parquet": "application/vnd.apache.parquet"}

_ISO = "%Y-%m-%dT%H:%M:%SZ"
_DIGITS = 10  # drops the dust of binary arithmetic and nothing that was measured


def encode(frame: pl.DataFrame, file_format: str, *, for_excel: bool = True) -> bytes:
    """The frame as a file. Excel needs a byte order mark to read UTF-8; a pipe is better off without."""
    out = io.BytesIO()
    if file_format == "parquet":
        frame.write_parquet(out)
        return out.getvalue()
    frame = frame.with_columns(cs.float().round_sig_figs(_DIGITS), cs.datetime().dt.strftime(_ISO))
    if file_format == "json":
        frame.write_json(out)
    else:
        # A spreadsheet would run text that starts like a formula, unless an apostrophe comes first.
        frame = frame.with_columns(cs.string().str.replace(r"^(\s*[=+\-@]|[\t\r])", "'${1}"))
        frame.write_csv(out, include_bom=for_excel)
    return out.getvalue()
