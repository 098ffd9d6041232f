from argparse import ArgumentParser
from pathlib import Path

from demo.local_run import run_locally
from demo.narration import exit_on_error
from demo.sources import EVERY_FILE_FEED, FOLDER


def main(argv: list[str] | None = None) -> None:
    parser = ArgumentParser(prog="python -m demo", description="Run three days of a small retailer on local Spark.")
    parser.add_argument("--out", type=Path, default=FOLDER / "out", metavar="DIR", help="Default: demo/out.")
    with exit_on_error():
        run_locally(EVERY_FILE_FEED, parser.parse_args(argv).out)


if __name__ == "__main__":
    main()
