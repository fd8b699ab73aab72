"""The keys of a COCO file, with those that other tools add to it."""

from msgspec import Raw, Struct


class Rle(Struct, gc=False):
    counts: str | list[int]
    size: tuple[int, int]


class Attributes(Struct, gc=False):
    """CVAT's. Its users may add any of their own."""

    rotation: float | str | None = None  #: of a box, in degrees about its centre
    confidence: float | str | None = None
    score: float | str | None = None


class Annotation(Struct, gc=False):
    image_id: int | str
    category_id: int | str | None = None
    bbox: tuple[float, ...] | None = None
    segmentation: list[list[float] | float] | Rle | None = None
    score: float | None = None
    iscrowd: int | bool | None = 0
    keypoints: Raw = Raw()
    segments_info: Raw = Raw()
    attributes: Attributes | list[Raw] | str | None = None
    ignore: int | bool | None = 0  # MMDetection's, and that of converters from VOC
    bbox_mode: int | None = None  # Detectron2's
    category_name: str | None = None  # SAHI's
    file_name: str | None = None  # this and the next two are Ultralytics'
    poly: list[float] | None = None
    rbox: tuple[float, float, float, float, float] | None = None
    confidence: float | str | None = None  # the rest are what people's own scripts write
    category: int | str | None = None
    label: int | str | None = None
    rotation: float | None = None
    angle: float | None = None


class Upload(Struct, gc=False):
    """Roboflow renames every image, and keeps here what it was called."""

    name: str | None = None


class Image(Struct, gc=False):
    id: int | str
    file_name: str | None = None
    width: float | None = None
    height: float | None = None
    coco_url: str | None = None  # LVIS has no file names
    extra: Upload | list[Raw] | str | None = None


class Category(Struct):
    id: int | str
    name: str | int
    supercategory: str | int | None = None


class DataSet(Struct):
    annotations: list[Annotation] = []
    images: list[Image] = []
    categories: list[Category] = []
