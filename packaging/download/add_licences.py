"""Copies the licences of conda packages out of the package cache. Usage: ENVIRONMENT FOLDER PACKAGE..."""

import json
import shutil
import sys
from pathlib import Path


def main() -> None:
    environment, folder, *packages = sys.argv[1:]
    records = [json.loads(path.read_text()) for path in Path(environment).glob("conda-meta/*.json")]
    unpacked = {record["name"]: Path(record["link"]["source"]) for record in records}
    for package in packages:
        shutil.copytree(unpacked[package] / "info" / "licenses", Path(folder) / package)


if __name__ == "__main__":
    main()
