"""A labelled folder: one folder of photos, or of .npy inputs, for each class."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from .. import Spec
from .arrays import Named, is_image
from .results import UsageError
from .suite import IMAGENET

PHOTOS = (".jpg", ".jpeg", ".png", ".bmp", ".webp")
IMAGENET_CLASSES = 1000
CROP_SHARE = 0.875  # Of the shorter side, as is usual for ImageNet.

MeanAndStd = tuple[Sequence[float], Sequence[float]]


def _names(folders: list[Path], labels: Path | None, where: str) -> list[str]:
    """Those of all classes, in order. Empty if the folders are named by the classes' numbers."""
    if labels is None:
        return [] if all(f.name.isdecimal() for f in folders) else [f.name for f in folders]
    text = labels.read_text("utf-8-sig", "replace")
    if "\0" in text or not text.strip():
        raise UsageError(f"{where}: {labels} is not a list of names, one a line, in UTF-8")
    return [line.strip() for line in text.splitlines() if line.strip()]


def _classes(folders: list[Path], names: list[str], where: str) -> list[int]:
    """A folder has one of `names`, or its first word."""
    if not names:
        return [int(folder.name) for folder in folders]
    rows = list(enumerate(names))[::-1]
    known = {name.partition(" ")[0].partition("\t")[0]: i for i, name in rows}
    known |= {name: i for i, name in rows}
    for folder in folders:
        if folder.name not in known:
            raise UsageError(f'{where}: the folder "{folder.name}" is not a line of the labels')
    return [known[folder.name] for folder in folders]


def _check(file: Path) -> None:
    if file.suffix.lower() == ".npy":
        np.load(file, mmap_mode="r")
    elif find_spec("PIL"):
        from PIL import Image

        Image.open(file).close()
    else:
        raise ValueError("reading photos needs Pillow: pip install pillow")


def read_folder(
    folder: Path, labels: Path | None, where: str
) -> tuple[list[tuple[Path, int]], list[str]]:
    """Each file with its class, and the names of all classes if they are known."""
    file = folder
    try:
        folders = sorted(f for f in folder.iterdir() if f.is_dir() and not f.name.startswith("."))
        names = _names(folders, labels, where)
        files = [
            (file, label)
            for each, label in zip(folders, _classes(folders, names, where), strict=True)
            for file in sorted(each.iterdir())
            if file.suffix.lower() in (*PHOTOS, ".npy") and not file.name.startswith(".")
        ]
        for file, _ in files:
            _check(file)
    except (OSError, ValueError, EOFError) as error:
        culprit = getattr(error, "filename", None) or file
        raise UsageError(
            f"{where}: {culprit}: {getattr(error, 'strerror', None) or error}"
        ) from None
    if not files:
        raise UsageError(f"{where}: {folder} has no folders of photos or .npy files")
    return files, names


def _pixels(file: Path, height: int, width: int, channels: int) -> NDArray[Any]:
    """The middle of the photo, from 0 to 255, with the channels last."""
    from PIL import Image, ImageOps

    with Image.open(file) as opened:
        photo = ImageOps.exif_transpose(opened).convert("L" if channels == 1 else "RGB")
    if photo.size != (width, height):
        margin = (1 - CROP_SHARE) / 2
        photo = ImageOps.fit(photo, (width, height), Image.Resampling.BILINEAR, margin)
    return np.asarray(photo, np.float32).reshape(height, width, channels)


@dataclass(frozen=True)
class Examples(Sequence[tuple[Named, int]]):
    """Each is read when it is asked for, so a large folder needs no memory."""

    files: Sequence[tuple[Path, int]]
    spec: Spec
    like: NDArray[Any]
    mean_and_std: MeanAndStd | None

    def __len__(self) -> int:
        return len(self.files)

    @overload
    def __getitem__(self, index: int) -> tuple[Named, int]: ...
    @overload
    def __getitem__(self, index: slice) -> "Examples": ...
    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return Examples(self.files[index], self.spec, self.like, self.mean_and_std)
        file, label = self.files[index]
        try:
            array = np.load(file) if file.suffix.lower() == ".npy" else self._photo(file)
            array = array.reshape(self.like.shape)
        except (OSError, ValueError) as error:
            raise ValueError(f"{file}: {error}") from None
        return {self.spec.name: array.astype(self.like.dtype, order="C")}, label

    def _photo(self, file: Path) -> NDArray[Any]:
        shape, first = self.like.shape, is_image(self.like.shape)
        pixels = _pixels(file, *((*shape[2:], shape[1]) if first else shape[1:]))
        if self.mean_and_std is None and self.spec.normalization:
            pixels = self.spec.normalization.apply(pixels)
        elif self.mean_and_std is None and self.spec.quantization and self.spec.dtype is not None:
            # The range of the integers is that of the pixels.
            pixels = self.spec.quantization.dequantize(pixels + np.iinfo(self.spec.dtype).min)
        elif self.like.dtype.kind == "f":
            usual = IMAGENET if pixels.shape[-1] == 3 else ((0.0,), (1.0,))
            mean, std = (np.array(values, np.float32) for values in self.mean_and_std or usual)
            pixels = (pixels / 255 - mean) / std
        return pixels.transpose(2, 0, 1) if first else pixels


@dataclass(frozen=True)
class Labelled:
    files: list[tuple[Path, int]]
    names: list[str]  # Of all classes. Empty if the folders give their numbers.
    mean_and_std: MeanAndStd | None  # For pixels from 0 to 1.

    def shift(self, scores: int) -> int:
        """From a class's place in `names` to its score's. Only one may have a background first."""
        if len(self.names) in (0, scores):
            return 0
        first = self.names[0].lower()
        has_background = "background" in first or first in ("dummy", "???")
        if has_background and len(self.names) == scores + 1:
            return -1
        if not has_background and len(self.names) == scores - 1 == IMAGENET_CLASSES:
            return 1
        counts = f"{len(self.names)} classes are named, but the model gives {scores} scores"
        raise ValueError(f"{counts}; list all of its classes with --labels")

    def fitted(
        self, spec: Spec, inputs: Named, usual: MeanAndStd | None, most: int | None
    ) -> Sequence[tuple[Named, int]]:
        like = inputs[spec.name]
        channels = like.shape[1 if is_image(like.shape) else -1] if like.ndim == 4 else 0
        takes_photos = channels in (1, 3) and len(like) == 1
        files = [pair for pair in self.files if takes_photos or pair[0].suffix.lower() == ".npy"]
        examples = Examples(files, spec, like, self.mean_and_std or usual)
        return examples[:: -(-len(files) // most)] if most and files else examples


def rank(scores: NDArray[Any], label: int) -> int:
    """How many classes come before `label`. Of equal scores the first wins, as in argmax."""
    flat = scores.ravel()
    if not 0 <= label < len(flat):
        raise ValueError(f"there is a class {label}, but the model gives {len(flat)} scores")
    return int(np.flatnonzero(np.argsort(-flat.astype(np.float64), kind="stable") == label)[0])


def top(ranks: Iterable[int], count: int) -> float:
    return float(np.mean([place < count for place in ranks]))
