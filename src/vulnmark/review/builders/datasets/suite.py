"""Make a suite from a public data set."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from vulnmark.errors import VulnmarkError
from vulnmark.review.builders.cases import AssumptionChoice, Selection, WrittenSuites, write_suites
from vulnmark.review.builders.datasets.castle import read_castle
from vulnmark.review.builders.datasets.sven import read_sven

DatasetName = Literal["sven", "castle"]
Language = Literal["python", "c", "cpp"]


@dataclass(frozen=True)
class _Dataset:
    title: str
    credit: str
    suffix: str
    read: Callable[[list[Path]], Selection]


_DATASETS: dict[DatasetName, _Dataset] = {
    "sven": _Dataset(
        "SVEN",
        "He and Vechev, ETH Zurich (eth-sri/sven). MIT licence; each function keeps its project's licence.",
        ".jsonl",
        read_sven,
    ),
    "castle": _Dataset(
        "CASTLE", "Dubniczky and others (CASTLE-Benchmark). MIT licence.", ".json", read_castle
    ),
}


def write_dataset_suites(
    name: DatasetName,
    path: Path,
    output: Path,
    assumption: AssumptionChoice = "may-be-safe",
    language: Language | None = None,
) -> WrittenSuites:
    """`path` is one of the data set's files, or a folder with such files at any depth."""
    dataset = _DATASETS[name]
    files = [path]
    if path.is_dir():
        files = sorted(each for each in path.rglob("*") if _is_data_file(each, dataset.suffix))
    selection = dataset.read(files)
    if not selection.cases and not selection.left_out:
        raise VulnmarkError(f"{path}: no {dataset.title} rows here. They come in {dataset.suffix} files.")
    if language:
        selection.cases = [generated for generated in selection.cases if generated.language == language]
    generation = {"dataset": name, "credit": dataset.credit, "language": language}
    title = f"{dataset.title} {language}" if language else dataset.title
    return write_suites(
        selection, output, assumption, lambda each: f"{title} ({each})", "import_generation", generation
    )


def _is_data_file(path: Path, suffix: str) -> bool:
    return path.suffix.lower() == suffix and not path.name.startswith(".") and path.is_file()
