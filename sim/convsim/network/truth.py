"""The true class of each input, and how often the core and the float model find it."""

import collections
import csv
import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from convsim.core.arguments import Array
from convsim.network.portable.inputs import Batch, Inputs
from convsim.network.portable.results import class_scores
from convsim.network.portable.sessions import Session
from convsim.network.portable.steps import Trace
from convsim.network.program import Network, is_worth_threads
from convsim.support.arrays import read_npy
from convsim.support.errors import InputError
from convsim.support.files import read_text

_LONGEST_ROW = 4096
_SYNSET = re.compile(r"(n\d{8})\s+(.*)")  # as ImageNet's lists of labels start


class _Classes:
    """Finds a class by its label, by one of its label's synonyms, or else by its number."""

    def __init__(self, labels: Sequence[str] | None) -> None:
        self._whole, self._parts = collections.defaultdict(set), collections.defaultdict(set)
        for index, label in enumerate(labels or ()):
            self._whole[self._plain(label)].add(index)
            synset = _SYNSET.fullmatch(label)
            for part in (*synset.groups(), *synset[2].split(",")) if synset else label.split(","):
                self._parts[self._plain(part)].add(index)

    @staticmethod
    def _plain(name: str) -> str:
        return " ".join(name.casefold().replace("_", " ").split())

    def named(self, name: str) -> set[int]:
        return self._whole.get(self._plain(name)) or self._parts.get(self._plain(name), set())

    def index(self, name: str, place: str) -> int:
        found = self.named(name) or ({int(name)} if re.fullmatch("[0-9]{1,9}", name) else set())
        if len(found) > 1:
            raise InputError(
                f"{place}: {name} is the label of {len(found)} classes; use its number"
            )
        if not found:
            raise InputError(f"{place}: {name!r} is not a class's number, nor a name in --labels")
        return min(found)


def find_truth(
    inputs: Inputs,
    labels: Sequence[str] | None = None,
    file: str | Path | None = None,
    by_folder: bool | None = None,
) -> list[int] | None:
    """Each sample's class, from a file or else from the name of the folder that holds it.

    Unless `by_folder` decides, folders count only when each is named after a label.
    """
    classes = _Classes(labels)
    if file:
        return _read_truth(Path(file), inputs, classes)
    folders = {path: Path(os.path.normpath(path.absolute())).parent for path in set(inputs.paths)}
    if by_folder is None:
        are_named = all(len(classes.named(folder.name)) == 1 for folder in folders.values())
        by_folder = are_named and len(labels or ()) > 1
    if not by_folder:
        return None
    return [classes.index(folders[path].name, str(folders[path])) for path in inputs.paths]


def _read_truth(path: Path, inputs: Inputs, classes: _Classes) -> list[int]:
    """A class for each input in order, or rows of a file's name and its class."""
    count = len(inputs.names)
    if path.suffix.lower() == ".npy":
        if (array := read_npy(path)).dtype.kind not in "iu":
            raise InputError(f"{path} holds {array.dtype}, but classes are whole numbers")
        lines = list(map(str, array.ravel().tolist()))
    else:
        lines = read_text(path).splitlines()
    rows = {
        f"{path}, line {n}": line.strip() for n, line in enumerate(lines, 1) if line.strip(" \t,;")
    }
    by_name: dict[str, dict[str, str]] = collections.defaultdict(dict)
    for place, line in rows.items():
        for name, label in _splits(line):
            by_name[name][label] = place
    matches = [
        next(filter(by_name.__contains__, _spellings(*each)), None)
        for each in zip(inputs.names, inputs.paths, strict=True)
    ]
    if not any(matches) or all(map(classes.named, rows.values())):
        if len(rows) != count:
            raise InputError(
                f"{path} names none of the inputs, so it needs a class for each of the {count:,} "
                f"in order, but it has {len(rows):,}"
            )
        _check_one_order(path, inputs.paths)
        return [classes.index(line, place) for place, line in rows.items()]
    truth: list[int] = []
    for name, match in zip(inputs.names, matches, strict=True):
        if match is None:
            raise InputError(f"{path} has no row for {name}")
        if len(found := {classes.index(*row) for row in by_name[match].items()}) > 1:
            raise InputError(f"{path} gives {match} several classes")
        truth += found
    return truth


def _check_one_order(path: Path, files: list[Path]) -> None:
    """Files that are sorted as text may have been listed by their numbers."""

    def by_number(file: Path) -> list[str]:
        return [re.sub("[0-9]+", lambda digits: digits[0].zfill(30), part) for part in file.parts]

    for first, second in itertools.pairwise(files if files == sorted(files) else ()):
        if by_number(first) > by_number(second):
            raise InputError(
                f"{path} has classes in order, but {first.name} is before {second.name} as text "
                "and after it by number; give rows of a file's name and its class"
            )


def _splits(line: str) -> list[tuple[str, str]]:
    """Each way to read a row as a name and a class, since either may hold spaces or commas."""
    line = line[:_LONGEST_ROW]
    readers = (csv.reader([line], delimiter=each, skipinitialspace=True) for each in "\t;,")
    splits = [(cells[0], cells[1]) for cells in map(next, readers) if len(cells) > 1]
    splits += [(name, label) for label, name in splits if "." in name and "." not in label]
    splits += [
        (line[: gap.start()], line[gap.end() :]) for gap in re.finditer(r" +(?![ \t;,])", line)
    ]
    return [(name.strip().replace("\\", "/").removeprefix("./"), c.strip()) for name, c in splits]


def _spellings(name: str, path: Path) -> list[str]:
    """A sample's name, then its file's, with fewer and fewer of the folders above it."""
    whole = PurePosixPath(path.absolute().as_posix())
    tails = [str(PurePosixPath(*whole.parts[first:])) for first in range(len(whole.parts))]
    frame = name.removeprefix(str(path))
    return [*(tail + frame for tail in tails), *tails, *[path.stem] * (not frame)]


class Hits(NamedTuple):
    top_1: int
    top_5: int


class Evaluation:
    """Scores the core and the float model against the true classes."""

    def __init__(
        self, network: Network, truth: Sequence[int], labels: Sequence[str] | None
    ) -> None:
        self.truth, self.labels = np.array(truth), labels
        self._program = network.program
        self._session = Session(network.reference, threaded=is_worth_threads(self._program.steps))
        self.best: dict[str, list[Array]] = {"core": [], "float": []}  # each sample's five classes

    def add(self, trace: Trace, batch: Batch) -> None:
        for name, tensors in ("core", trace.outputs), ("float", self._session.run(batch.tensors)):
            scores = class_scores(self._program, tensors[self._program.outputs[0]])
            if scores is None or scores.shape[1] == 1:
                raise InputError("accuracy needs a first output that is a score for each class")
            if self.truth.max() >= scores.shape[1]:
                raise InputError(
                    f"a true class is {self.truth.max()}, but the network's are numbered from 0 "
                    f"to {scores.shape[1] - 1}"
                )
            order = np.argsort(-scores[: batch.samples].astype(float), kind="stable")
            self.best[name].extend(order[:, :5].copy())

    def hits(self, name: str) -> Hits:
        """Of "core" or "float"."""
        is_right = np.array(self.best[name]) == self.truth[:, None]
        return Hits(int(is_right[:, 0].sum()), int(is_right.sum()))

    def confusion(self, name: str) -> collections.Counter[tuple[int, int]]:
        """How many samples have each pair of a true and a best class."""
        best = (int(each[0]) for each in self.best[name])
        return collections.Counter(zip(self.truth.tolist(), best, strict=True))
