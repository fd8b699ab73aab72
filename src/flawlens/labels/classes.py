"""Making the truth and the predictions speak of the same classes."""

from collections.abc import Iterable

from flawlens.errors import InputError
from flawlens.imaging.names import Name
from flawlens.labels.label_set import NO_CLASS, LabelSet
from flawlens.options import ReaderOptions
from flawlens.words import listing, plain_name


def name_ids(labels: LabelSet, options: ReaderOptions, offset: int | None = None) -> None:
    """Give numbered classes the names of --classes. Without an `offset`, ids start at 0 or 1, as fits."""
    if not labels.numbered or not options.classes:
        return
    names = dict(enumerate(options.classes))
    if offset is None and labels.format == "YOLO":
        offset = 0
    if offset is None and labels.format in ("masks", "run-length CSV"):
        offset = -1  # 0 is the background
    offset = _offset(labels, names, "--classes", offset, usual=False)
    _apply(labels, names, offset, "--classes")
    labels.classes = {key - offset: name for key, name in names.items()}


def forget_mirrored_folders(predictions: LabelSet, truth: LabelSet, images: Iterable[str]) -> None:
    """Masks that are filed as their images or their true masks are take no class from their folders.

    Such folders were copied from the input, so they hold the truth's classes and not the model's answers.
    """
    if not predictions.folder_classes:
        return
    inputs = [*images, *(entry.name or "" for entry in truth.entries if truth.folder_classes)]
    places = {(name.folders[-1:], name.stem) for name in map(Name.of, inputs) if name.folders}
    folders, stems = {folder for folder, _ in places}, {stem for _, stem in places}
    names = (Name.of(entry.name or "") for entry in predictions.entries)
    comparable = [(name.folders[-1:], name.stem) for name in names if name.folders[-1:] in folders]
    comparable = [place for place in comparable if place[1] in stems]
    if comparable and places.issuperset(comparable):
        predictions.rename(dict.fromkeys(predictions.labels(), NO_CLASS))
        predictions.folder_classes = ()
        predictions.notes.append("Its folders repeat those of the images or of the truth, so they are no classes.")


def align(truth: LabelSet, predictions: LabelSet, options: ReaderOptions, by_class: bool) -> str | None:
    """Rename classes so that the two sides agree. If they cannot be compared, return the reason."""
    name_ids(truth, options)
    ours, theirs = truth.labels(), predictions.labels()
    if not ours or not theirs:
        return None
    if NO_CLASS in ours and len(ours) == 1 and theirs != ours:
        return "the truth has no classes"
    if NO_CLASS in theirs and len(theirs) == 1 and NO_CLASS not in ours:
        return "the predictions have no classes"
    guessed = bool(truth.folder_classes or predictions.folder_classes) and not options.classes
    try:
        if options.classes:
            usual = truth.format == predictions.format or options.class_offset is not None
            name_ids(predictions, options, options.class_offset if usual else None)
        _join(truth, predictions, options)
    except InputError:
        if by_class and not guessed:
            raise
    ours, theirs = truth.labels() | set(truth.classes.values()), predictions.labels()
    spelling = {plain_name(name): name for name in ours}
    predictions.rename({name: spelling.get(plain_name(name), name) for name in theirs - ours})
    if by_class and not ours & predictions.labels():
        if guessed:
            return "the names of the masks' folders are not classes of the other side (--classes names its ids)"
        if len(theirs) == 1 and len(predictions.classes) < 2:
            return f"the predictions have the one class '{theirs.pop()}', which the truth does not"
        raise InputError(
            f"{predictions.where}: none of its classes ({listing(sorted(theirs))}) is a class of the truth "
            f"({listing(sorted(ours))}). Rename them, or leave classes aside with --mode detection."
        )
    return None


def _join(truth: LabelSet, predictions: LabelSet, options: ReaderOptions) -> None:
    """Give the side that has only class ids the names of the other."""
    if not truth.numbered and not predictions.numbered:
        return
    flipped = not predictions.numbered
    own, other = (truth, predictions) if flipped else (predictions, truth)
    names = other.classes or {int(label): label for label in other.labels() if label.isdecimal()}
    if not names and len(other.labels()) == len(own.labels()) == 1:
        names = {int(own.labels().pop()): other.labels().pop()}
    if not names:
        raise InputError(
            f"{own.where}: its classes are numbers ({listing(sorted(own.labels()))}), and {other.where} has only "
            f"names ({listing(sorted(other.labels()))}). List the names in the order of their ids with --classes."
        )
    # Files of one family number classes alike, unless Ultralytics wrote the results.
    usual = own.format.split()[0] == other.format.split()[0]
    usual &= own.format != "COCO results" or all(entry.name is None for entry in own.entries)
    offset = options.class_offset and options.class_offset * (-1 if flipped else 1)
    if not usual and offset is None:
        names = {key: name for key, name in names.items() if key not in other.parents}
    if other.numbered and offset is None and usual:
        return
    dummy = other.format == "COCO" and names.get(0) not in other.labels()
    offset = _offset(own, names, other.where, offset, usual, dummy)
    if other.numbered:
        names = {int(label) + offset: str(int(label) + offset) for label in own.labels()}
    _apply(own, names, offset, other.where)


def _offset(
    labels: LabelSet, names: dict[int, str], source: str, given: int | None, usual: bool, dummy: bool = False
) -> int:
    """What to add to a side's class ids to get the keys of `names`, whose id 0 may be a `dummy`."""
    if given is not None:
        return given
    ids = {int(label) for label in labels.labels()}
    fitting = [offset for offset in (0, -1, 1) if all(key + offset in names for key in ids)]
    if len(fitting) > 1 and min(names) == 0:  # ids start at 0 or 1, never at -1
        fitting = [offset for offset in fitting if offset != 1 or dummy]
    elif len(fitting) > 1 and labels.format == "YOLO":  # YOLO's start at 0
        fitting = [offset for offset in fitting if offset == min(names)] or fitting
    if not fitting or (usual and 0 in fitting):
        return 0
    if len(fitting) > 1:
        readings = " or ".join(f"{offset} (id {min(ids)} is {names[min(ids) + offset]})" for offset in fitting)
        raise InputError(
            f"{labels.where}: its class ids ({listing(sorted(ids))}) fit those of {source} in more than one way, "
            f"since tools count from 0 or from 1. Settle it with --class-offset {readings}."
        )
    return fitting[0]


def _apply(labels: LabelSet, names: dict[int, str], offset: int, source: str) -> None:
    if unknown := sorted(int(label) for label in labels.labels() if int(label) + offset not in names):
        raise InputError(
            f"{labels.where}: {source} has no class for its ids {listing(unknown)}; it has ids "
            f"{listing(sorted(names))}. Check --class-offset, or name the ids in order with --classes."
        )
    labels.rename({label: names[int(label) + offset] for label in labels.labels()})
    labels.numbered = False
    if offset and source != "--classes":
        labels.notes.append(f"Its class ids were shifted by {offset:+d} to fit those of the other side.")
