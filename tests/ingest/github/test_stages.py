import pytest

from ingest.errors import SpeedstatsError
from ingest.github.stages import Cursor
from tests.ingest.samples import at


def test_a_cursor_as_format_1_stored_it_is_read():
    stored = f'{{"floor_at": null, "pulls_at": "{at(5).isoformat()}", "pulls_page": 3}}'
    cursor = Cursor.from_json(stored)
    assert cursor == Cursor(pulls_at=at(5), pulls_page=3) == Cursor.from_json(cursor.to_json())


@pytest.mark.parametrize("stored", ['{"page": 3}', '{"pulls_at": 3}', "{"])
def test_a_damaged_cursor_names_the_way_out(stored):
    with pytest.raises(SpeedstatsError, match="--full"):
        Cursor.from_json(stored)
