"""Masks that are filed in a folder for each image. Only the images' names tell these from folders of classes."""

from collections import Counter
from collections.abc import Iterable
from pathlib import PurePosixPath

from msgspec.structs import replace

from flawlens.imaging.names import Name
from flawlens.labels import shapes
from flawlens.labels.formats.mask_classes import PLAIN_FOLDERS, folder_of
from flawlens.labels.label_set import NO_CLASS, LabelSet


def gather_by_image(labels: LabelSet, images: Iterable[str]) -> None:
    """Give each mask to the image that its folder is named after, if all such folders are.

    Files of one name in many folders, such as scratch.png, are a class each. Numbered ones are a defect each.
    """
    if labels.format not in ("masks", "score maps") or not labels.entries:
        return
    paths = [PurePosixPath(entry.title) for entry in labels.entries]
    folders = [_own_folder(path) for path in paths]
    stems = {Name.of(image).stem for image in images}
    if not all(Name.of(folder.name).stem in stems for folder in folders):
        return
    masks_in = Counter(folders)
    by_class = all(
        not any(map(str.isdigit, name)) and name.lower() not in PLAIN_FOLDERS for name in {path.name for path in paths}
    )
    for entry, path, folder in zip(labels.entries, paths, folders, strict=True):
        unnamed = (NO_CLASS, folder_of(str(path)))
        label = path.name if by_class else NO_CLASS
        regions = [replace(region, label=label) if region.label in unnamed else region for region in entry.regions]
        one_defect = labels.format == "masks" and not by_class and masks_in[folder] > 1
        entry.regions = shapes.merge_groups(((0, region) for region in regions), entry.size) if one_defect else regions
        entry.name = str(folder)
    labels.folder_classes = ()
    labels.notes.append("Each image has a folder of its own.")


def _own_folder(path: PurePosixPath) -> PurePosixPath:
    """The folder that a mask lies in, passing over one that is only called `masks` or the like."""
    return path.parent.parent if path.parent.name.lower() in PLAIN_FOLDERS else path.parent
