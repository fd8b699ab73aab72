"""The masks of a semantic set that a data.yaml describes, whose values are its class ids."""

from flawlens.errors import InputError
from flawlens.imaging import image_files
from flawlens.labels.formats import mask_folder
from flawlens.labels.formats.mask_legend import Legend
from flawlens.labels.formats.yolo_settings import DataSettings, path_from
from flawlens.labels.label_set import LabelSet
from flawlens.options import ReaderOptions
from flawlens.runtime.parallel import Workers

USUAL_FOLDER = "masks"

_PNG = frozenset({".png"})
_UNLABELLED = "255"


def read(settings: DataSettings, kind: str, options: ReaderOptions, workers: Workers) -> LabelSet:
    """`kind` takes the place of `images` in the splits' paths."""
    root = settings.root
    folders = settings.folders(kind) or [root / kind]
    names = {path_from(root, folder) + name for folder in folders for name in image_files.files(folder, _PNG)}
    if not names:
        raise InputError(f"{settings.path}: there are no masks in {folders[0]}. Check `masks_dir`.")
    legend = Legend(where=str(settings.path), names=_names_by_value(settings), binding=bool(settings.names))
    return mask_folder.read(root, sorted(names), options, workers, declared=legend)


def _names_by_value(settings: DataSettings) -> dict[int, str]:
    names = settings.names
    if len(names) == 1:  # Ultralytics then takes 0 for the background, and 1 for the class
        names = dict(enumerate(["background", *names.values()]))
    mapping = {value: key for value, key in settings.mask_mapping.items() if value not in (key, "-1")}
    if mapping.get(_UNLABELLED) == "ignore_label":
        del mapping[_UNLABELLED]
    ids = {str(key) for key in names}
    targets = [str(key) for key in settings.mask_mapping.values() if str(key) in ids]
    renumbers_only = all(value.isdecimal() and str(key) in ids for value, key in mapping.items())
    if not renumbers_only or len(set(targets)) < len(targets):
        raise InputError(
            f"{settings.path}: its `label_mapping` merges or ignores values, which is not supported. "
            "Write the masks with the class ids as their values."
        )
    moved = {int(key) for key in mapping.values()}
    unmoved = {key: name for key, name in names.items() if key not in moved}
    return unmoved | {int(value): names[int(key)] for value, key in mapping.items()}
