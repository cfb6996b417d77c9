"""The sizes past which input is refused. Each is far above real use."""

from ingest.errors import SpeedstatsError

MIB = 2**20

MAX_FILE_BYTES = 4096 * MIB  # a JSON export, unpacked; it is read piece by piece
MAX_GZIP_RATIO = 200  # real exports and histories unpack to 10 to 50 times their size
MAX_FILE_RECORDS = 5_000_000
MAX_TEXT_CHARS = 128 * MIB  # whatever is held whole: a saved page, a log, one object of an export
MAX_RESULT_CHARS = 256 * MIB  # data.js, a tool's JSON or a table
MAX_TABLE_ROWS = 1_000_000
MAX_TEXT_LINES = 2_000_000
MAX_COMMENT_CHARS = 16 * MIB
MAX_JSON_DEPTH = 100
MAX_HTML_DEPTH = 5000
MAX_PATTERN_LINE_CHARS = 2000
MAX_PATTERN_S = 1.0  # for one line: a user's regular expression need not be linear
MAX_SETTINGS_BYTES = MIB
MAX_WARNINGS_PER_RUN = 1000


def check_size(size: int, most: int, what: str = "it") -> None:
    if size > most:
        raise SpeedstatsError(f"{what} is larger than the limit of {most // MIB:,} MiB. Split it.")


def check_count(count: int, most: int, things: str) -> None:
    if count > most:
        raise SpeedstatsError(f"it has more than the limit of {most:,} {things}. Split it.")
