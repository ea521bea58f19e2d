"""The public data sets that can be made into suites."""

from pathlib import Path
from typing import Literal

from vulnmark.errors import VulnmarkError
from vulnmark.review.builders.cases import Selection
from vulnmark.review.builders.datasets.castle import read_castle
from vulnmark.review.builders.datasets.sven import read_sven

DatasetName = Literal["sven", "castle"]
Language = Literal["python", "c", "cpp"]
CREDITS = {
    "sven": "He and Vechev, ETH Zurich (eth-sri/sven). MIT licence; "
    "each function keeps its project's licence.",
    "castle": "Dubniczky and others (CASTLE-Benchmark). MIT licence.",
}
_READERS = {"sven": (".jsonl", read_sven), "castle": (".json", read_castle)}


def read_dataset(name: DatasetName, path: Path, language: Language | None) -> Selection:
    """`path` is one of the data set's files, or a folder with such files at any depth."""
    suffix, read = _READERS[name]
    below = (each for each in path.rglob("[!.]*") if each.suffix.lower() == suffix and each.is_file())
    selection = read(sorted(below) if path.is_dir() else [path])
    if not selection.cases and not selection.left_out:
        raise VulnmarkError(f"{path}: no {name.upper()} rows here. They come in {suffix} files.")
    selection.cases = [case for case in selection.cases if language in (None, case.language)]
    return selection
