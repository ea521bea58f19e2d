"""Drop the rows of a data set whose labels contradict or repeat each other."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from vulnmark.review.builders.cases import Selection

RowT = TypeVar("RowT")


@dataclass(frozen=True)
class Labelled(Generic[RowT]):
    place: str
    texts: Mapping[bool, str]
    """The code as a model will see it, by whether it is vulnerable."""
    row: RowT


def consistent(rows: Sequence[Labelled[RowT]], selection: Selection, noun: str) -> Iterator[Labelled[RowT]]:
    """The rows that can be trusted. The others are counted in `selection`. A pair stays or goes whole."""
    essences = [{label: _essence(text) for label, text in row.texts.items()} for row in rows]
    # A pair whose sides are equal says nothing, so it cannot contradict another row.
    informative = [each for each in essences if len(set(each.values())) == len(each)]
    vulnerable, safe = ({each.get(label) for each in informative} for label in (True, False))
    contradicted = vulnerable & safe
    seen = set()
    for row, essence in zip(rows, essences, strict=True):
        texts = tuple(essence.values())
        if not all(texts):
            reason = "its code is empty"
        elif len(set(texts)) < len(texts):
            reason = "its sides are the same, comments aside"
        elif not contradicted.isdisjoint(texts):
            reason = "its code is labelled both vulnerable and safe"
        elif texts in seen:
            reason = "it repeats another"
        else:
            seen.add(texts)
            yield row
            continue
        selection.left_out[f"{noun}: {reason}"].append(row.place)


def _essence(code: str) -> str:
    """Indentation stays, since in Python it can be the whole fix."""
    return "\n".join(line.rstrip() for line in code.split("\n") if line.strip())
