"""Reading labels from wherever they are, with no flag for their format."""

from collections import Counter
from pathlib import Path

from flawlens.imaging.samples import UNCLASSIFIED
from flawlens.labels.formats import voc, yolo
from flawlens.labels.label_set import NO_CLASS, LabelSet
from flawlens.labels.sources import files, folders, image_tables, memory, split_lists
from flawlens.labels.sources.unknown import UnknownFormatError
from flawlens.options import ReaderOptions
from flawlens.runtime import collector
from flawlens.runtime.parallel import Workers
from flawlens.words import count, listing, plain_name


@collector.paused()
def read_labels(
    source: object, options: ReaderOptions, workers: Workers = None, *, predicted: bool = False, images: object = None
) -> LabelSet:
    """Read a file, a folder, or labels held in memory, which may follow the order of `images`."""
    if predicted:
        source = image_tables.as_table(source)
    try:
        labels = _read_regions(source, options, workers, predicted, images)
    except UnknownFormatError:
        per_image = image_tables.read(source, options, workers, predicted)
        if per_image is None:
            raise
        labels = per_image
    if labels.format == voc.FORMAT:
        voc.settle_corners(labels)
    labels.skipped = +labels.skipped  # drops the kinds that were counted 0 times
    if labels.strokes:
        labels.notes.append(f"{count(labels.strokes, 'line')}: drawn {options.stroke:g} px wide (--stroke overrides).")
    _settle_unclassified(labels)
    _settle_spellings(labels)
    return labels


def _read_regions(
    source: object, options: ReaderOptions, workers: Workers, predicted: bool, images: object
) -> LabelSet:
    if not isinstance(source, str | Path):
        return memory.read(source, options, predicted, images)
    path = Path(source)
    if path.is_dir():
        labels = folders.read(path, options, workers, predicted)
        if not predicted and not labels.splits:
            labels.splits = split_lists.image_sets(path, of_masks=bool(labels.files), encoding=options.encoding)
        return labels
    if path.suffix.lower() in (".yaml", ".yml"):
        return yolo.read_settings(path, options, workers)
    return files.read(path, options, predicted)


def _settle_spellings(labels: LabelSet) -> None:
    """Typed names that differ only in case or in how a letter is stored are one class. Declared ones stay apart."""
    if labels.classes or len(set(map(plain_name, labels.labels()))) == len(labels.labels()):
        return
    uses = Counter(region.label for entry in labels.entries for region in entry.regions)
    usual: dict[str, str] = {}
    for name, _ in uses.most_common():
        usual.setdefault(plain_name(name), name)
    others = {name: usual[plain_name(name)] for name in uses if name not in usual.values()}
    labels.rename(others)
    labels.notes.append(f"It spells {listing(sorted(set(others.values())))} in several ways, taken for one class.")


def _settle_unclassified(labels: LabelSet) -> None:
    """If no region has a class, the file has no classes. If only some lack one, that is pointed out."""
    unnamed = sum(region.label == UNCLASSIFIED for entry in labels.entries for region in entry.regions)
    if unnamed and labels.labels() == {UNCLASSIFIED}:
        labels.rename({UNCLASSIFIED: NO_CLASS})
    elif unnamed:
        labels.notes.append(f"{count(unnamed, 'region')} with no class: listed as {UNCLASSIFIED}, which fits any.")
