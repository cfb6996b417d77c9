"""Make the screenshots of the docs: `make screenshots`."""

import tempfile
from pathlib import Path

from speedstats.demo.database import demo_database
from tools.browser import chromium, serving, settle

IMAGES = Path(__file__).resolve().parent.parent / "docs" / "images"
ON_THE_SAMPLE = {"overview": ("", 720), "pull-request": ("pull_request?pr=9277", 1000)}
ON_THE_DEMO = {
    "benchmark": ("benchmark?benchmark=resnet50,+DDP,+batch+16", 910),
    "compare": ("compare", 1000),
}


def main() -> None:
    with tempfile.TemporaryDirectory() as empty, chromium() as browser:
        for db, shots in ((Path(empty, "none.duckdb"), ON_THE_SAMPLE), (demo_database(), ON_THE_DEMO)):
            with serving(db) as server:
                for name, (path, height) in shots.items():
                    page = browser.new_page(viewport={"width": 1440, "height": height})
                    page.goto(f"{server.url}/{path}")
                    settle(page)
                    page.wait_for_timeout(1500)  # for fonts, and for tables to paint
                    page.screenshot(path=IMAGES / f"{name}.png")


if __name__ == "__main__":
    main()
