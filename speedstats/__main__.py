"""Where `speedstats` and `python -m speedstats` start."""

import sys


def run() -> None:
    try:
        from speedstats.cli import main  # here, so that Ctrl-C during the imports is caught too

        main(prog_name="speedstats")
    except KeyboardInterrupt:
        sys.exit("Error: Interrupted.")


if __name__ == "__main__":
    run()
