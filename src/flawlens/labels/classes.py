"""Making the truth and the predictions speak of the same classes."""

from collections.abc import Iterable

from flawlens.errors import InputError
from flawlens.imaging.names import Name
from flawlens.labels import class_ids
from flawlens.labels.label_set import NO_CLASS, LabelSet
from flawlens.options import ReaderOptions
from flawlens.words import listing, plain_name


def name_ids(truth: LabelSet, options: ReaderOptions) -> None:
    """Give the truth's numbered classes the names of --classes."""
    class_ids.name_from_option(truth, options)


def forget_mirrored_folders(predictions: LabelSet, truth: LabelSet, images: Iterable[str]) -> None:
    """Masks that are filed as their images or their true masks are take no class from their folders.

    Such folders were copied from the input, so they hold the truth's classes and not the model's answers.
    """
    if not predictions.folder_classes:
        return
    true_masks = [entry.title for entry in truth.entries] if truth.folder_classes else []
    given = _filings([*images, *true_masks])
    folders = {folder for folder, _ in given}
    stems = {stem for _, stem in given}
    predicted = _filings(entry.title for entry in predictions.entries)
    comparable = {(folder, stem) for folder, stem in predicted if folder in folders and stem in stems}
    if comparable and comparable <= given:
        predictions.rename(dict.fromkeys(predictions.labels(), NO_CLASS))
        predictions.folder_classes = ()
        predictions.notes.append("Its folders repeat those of the images or of the truth, so they are no classes.")


def _filings(texts: Iterable[str]) -> set[tuple[str, str]]:
    """The innermost folder and the stem of each name that has a folder."""
    return {(name.folders[-1], name.stem) for name in map(Name.of, texts) if name.folders}


def align(truth: LabelSet, predictions: LabelSet, options: ReaderOptions, by_class: bool) -> str | None:
    """Rename classes so that the two sides agree. If they cannot be compared, return the reason."""
    name_ids(truth, options)
    true, predicted = truth.labels(), predictions.labels()
    if not true or not predicted:
        return None
    if true == {NO_CLASS} and predicted != true:
        return "the truth has no classes"
    if predicted == {NO_CLASS} and NO_CLASS not in true:
        return "the predictions have no classes"
    only_folders = bool(truth.folder_classes or predictions.folder_classes) and not options.classes
    try:
        class_ids.name_from_option(predictions, options, options.class_offset)
        class_ids.name_from_other_side(truth, predictions, options.class_offset)
    except InputError:
        if by_class and not only_folders:
            raise
    known = truth.labels() | set(truth.classes.values())
    _respell(predictions, known)
    if not by_class or known & predictions.labels():
        return None
    if only_folders:
        return "the names of the masks' folders are not classes of the other side (--classes names its ids)"
    return _without_shared_class(predictions, known)


def _respell(predictions: LabelSet, known: set[str]) -> None:
    spellings = {plain_name(name): name for name in known}
    predictions.rename({name: spellings.get(plain_name(name), name) for name in predictions.labels() - known})


def _without_shared_class(predictions: LabelSet, known: set[str]) -> str:
    """A model of one class only detects. One of several, with none of the truth's, is a mistake."""
    predicted = predictions.labels()
    if len(predicted) == 1 and len(predictions.classes) < 2:
        return f"the predictions have the one class '{predicted.pop()}', which the truth does not"
    raise InputError(
        f"{predictions.where}: none of its classes ({listing(sorted(predicted))}) is a class of the truth "
        f"({listing(sorted(known))}). Rename them, or leave classes aside with --mode detection."
    )
