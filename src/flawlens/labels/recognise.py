"""Telling a label format from the files themselves."""

import gc
import io
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import msgspec
import numpy as np
import polars as pl

from flawlens import output
from flawlens.errors import InputError, reading
from flawlens.imaging import decoding
from flawlens.imaging.samples import UNCLASSIFIED
from flawlens.labels.formats import coco, cvat, label_studio, labelme, mask_folder, rows, run_length, via, voc, yolo
from flawlens.labels.label_set import NO_CLASS, LabelSet
from flawlens.options import ReaderOptions
from flawlens.runtime.parallel import Workers
from flawlens.runtime.text import decode, read_bytes, read_unicode
from flawlens.tables.reading import WORKBOOKS, read_table
from flawlens.words import count, listing

MOST_XML_BYTES, MOST_XML_DEPTH = 512 * 1024**2, 100

_FORMATS = "COCO, YOLO, Pascal VOC, LabelMe, VIA, CVAT, Label Studio, run-length CSV, a table of boxes or masks"
_TABLES = (".csv", ".tsv", ".parquet", *WORKBOOKS)
#: What a reader meets in a file that is damaged, or is not what it seemed.
_DAMAGE = (ValueError, KeyError, IndexError, TypeError, AttributeError, OverflowError, msgspec.MsgspecError)


class UnknownFormatError(InputError):
    """A sound file that holds no labels of a kind that we know."""


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Labels hold no cycles, and looking for them among a million new lists takes as long as parsing."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@_collector_paused()
def read_labels(
    source: object, options: ReaderOptions, workers: Workers = None, *, predicted: bool = False
) -> LabelSet:
    """Read a file, a folder, or labels held in memory."""
    if not isinstance(source, str | Path):
        where = "The predictions" if predicted else "The truth"
        with reading(where, *_DAMAGE):
            labels = _held(source, where, options, predicted)
    elif (path := Path(source)).is_dir():
        labels = _folder(path, options, workers, predicted)
    elif path.suffix.lower() in (".yaml", ".yml"):
        labels = yolo.read_settings(path, options)
    else:
        labels = _file(path, options, predicted)
    labels.skipped = +labels.skipped
    if labels.strokes:
        labels.notes.append(f"{count(labels.strokes, 'line')}: drawn {options.stroke:g} px wide (--stroke overrides).")
    unnamed = sum(region.label == UNCLASSIFIED for entry in labels.entries for region in entry.regions)
    if unnamed and labels.labels() == {UNCLASSIFIED}:
        labels.rename({UNCLASSIFIED: NO_CLASS})
    elif unnamed:
        labels.notes.append(f"{count(unnamed, 'region')} with no class: listed as {UNCLASSIFIED}, which fits any.")
    return labels


def _file(path: Path, options: ReaderOptions, predicted: bool) -> LabelSet:
    suffix, where = path.suffix.lower(), str(path)
    with reading(path, *_DAMAGE):
        if suffix == ".json":
            return _json(read_unicode(path, options.encoding), where, options, predicted)
        if suffix == ".xml":
            root = _xml(path, options.encoding)
            if reader := {"annotation": voc.read, "annotations": cvat.read}.get(root.tag):
                return reader(root, where, options)
        elif suffix in _TABLES:
            return _table(path, where, options)
        elif suffix == ".txt" or suffix in decoding.SUFFIXES:
            read_bytes(path)
            raise InputError(f"{path}: YOLO labels and masks are read by the folder. Give the folder that holds it.")
        elif suffix in (".zip", ".gz", ".tar", ".7z"):
            raise InputError(f"{path}: this is an archive. Unpack it, and give the label file or folder inside.")
        read_bytes(path)
    raise UnknownFormatError(f"{path}: not a known label format ({_FORMATS}).")


def _json(text: str, where: str, options: ReaderOptions, predicted: bool) -> LabelSet:
    def keys(raw: msgspec.Raw) -> set[str]:
        return set(msgspec.json.decode(raw, type=dict[str, msgspec.Raw])) if memoryview(raw)[0] == ord("{") else set()

    if not text.strip():
        raise InputError(f"{where}: the file is empty. With no predictions, it should hold [].")
    top = msgspec.json.decode(text, type=dict[str, msgspec.Raw] | list[msgspec.Raw])
    first = next(iter(top.values() if isinstance(top, dict) else top), None)
    inner = set() if first is None else keys(first)
    own = set(top) if isinstance(top, dict) else inner
    if own >= {"images", "annotations"} or own >= {"categories", "annotations"} or "image_id" in own or top == []:
        return coco.read(text, where, options)
    if "shapes" in own and isinstance(top, dict):
        return labelme.read(text, where, options)
    if "_via_img_metadata" in own or inner >= {"filename", "regions"}:
        return via.read_json(text, where, options)
    if own & {"annotations", "completions", "predictions"} and own & {"data", "id"}:
        return label_studio.read(text, where, options, predicted)
    if isinstance(top, list) and rows.describes_regions(own):
        return rows.read(json.loads(text), where)
    layouts = {
        "Label Studio's JSON-MIN. Export as JSON": "annotation_id" in own,
        "Label Studio tasks with no annotations. Export the annotated project as JSON": own <= {"data", "id", "meta"}
        and "data" in own,
        "a VIA 3 project. Export it as VIA 2 or COCO": own >= {"project", "metadata"},
        "a COCO file without annotations": "images" in own,
    }
    layout = next((text for text, fits in layouts.items() if fits), f"not a known label format ({_FORMATS})")
    raise UnknownFormatError(f"{where}: this is {layout}.")


def _xml(path: Path, encoding: str | None) -> Element:
    from defusedxml import DefusedXmlException, ElementTree

    data, depth = read_bytes(path, MOST_XML_BYTES).lstrip(), 0
    stream = io.StringIO(decode(data, path, encoding)) if encoding else io.BytesIO(data)
    try:
        events = ElementTree.iterparse(stream, ("start", "end"))
        for event, _ in events:
            if (depth := depth + (1 if event == "start" else -1)) > MOST_XML_DEPTH:
                raise InputError(f"{path}: nested past the limit of {MOST_XML_DEPTH} levels.")
    except DefusedXmlException as error:
        raise InputError(f"{path}: it defines XML entities, which are never expanded. Save it without them.") from error
    except InputError:
        raise
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path}: not readable XML: {error}. If it is not UTF-8, name its --encoding.") from error
    root: Element = events.root  # type: ignore[attr-defined]
    return root


def _table(source: object, where: str, options: ReaderOptions) -> LabelSet:
    table = read_table(source, options, raw=True)
    frame = table.frame
    if "region_shape_attributes" in frame:
        labels = via.read_csv(frame, where, options)
    elif rows.describes_regions(frame.columns) and not run_length.columns(frame):
        labels = rows.read(read_table(source, options).frame.iter_rows(named=True), where)
    elif run_length.columns(frame):
        labels = run_length.read(frame, where)
    else:
        raise UnknownFormatError(
            f"{where}: its columns ({listing(frame.columns)}) hold no labels. Expected VIA's columns, run lengths, "
            "or image, label, x, y, width and height."
        )
    labels.notes += table.notes
    return labels


def _folder(folder: Path, options: ReaderOptions, workers: Workers, predicted: bool) -> LabelSet:
    found, unknown = {}, []
    if names := yolo.label_files(folder):
        found["YOLO"] = yolo.read(folder, names, options)
    for suffixes in (frozenset({".json", ".xml"}), frozenset({".csv"})):
        parts: dict[str, dict[str, LabelSet]] = {}
        for name in decoding.files(folder, suffixes) if ".json" in suffixes or not found else ():
            if output.is_report_file(folder / name):  # --out may lie among the labels
                continue
            try:
                labels = _file(folder / name, options, predicted)
                parts.setdefault(labels.format, {})[name] = labels
            except UnknownFormatError as error:
                unknown.append(error)
        found |= {kind: _merged(folder, sets) for kind, sets in parts.items()}
    if len(found) > 1:
        raise InputError(f"{folder}: it holds labels as {listing(found)}. Give the file or subfolder of one of them.")
    if found:
        labels = found.popitem()[1]
        labels.skipped["files that hold no labels"] += len(unknown)
        return labels
    if names := decoding.files(folder):
        return mask_folder.read(folder, names, options, workers)
    if unknown or any(PurePosixPath(name).name != "classes.txt" for name in decoding.files(folder, None)):
        raise unknown[0] if unknown else InputError(f"{folder}: it holds no labels in a known format ({_FORMATS}).")
    return LabelSet(str(folder), "empty folder", [])


def _merged(folder: Path, sets: dict[str, LabelSet]) -> LabelSet:
    """The label files of a folder as one set, each file's images under that file's own subfolder."""
    first = next(iter(sets.values()))
    whole = LabelSet(str(folder), first.format, [], numbered=first.numbered, lists_good=first.lists_good)
    whole.classes = first.classes if all(labels.classes == first.classes for labels in sets.values()) else {}
    whole.parents = first.parents
    for name, labels in sets.items():
        for entry in labels.entries:
            if entry.name and len(sets) > 1:
                entry.name, entry.id = str(PurePosixPath(name).parent / entry.name), None
        whole.entries += labels.entries
        whole.skipped += labels.skipped
        whole.strokes += labels.strokes
        whole.notes += [note for note in labels.notes if note not in whole.notes]
    return whole


def _held(source: Any, where: str, options: ReaderOptions, predicted: bool) -> LabelSet:
    """A frame or a list with a row per region; masks or regions by image name; or a parsed JSON file."""
    if isinstance(source, pl.DataFrame | pl.LazyFrame) or hasattr(source, "iloc"):
        if isinstance(source, pl.DataFrame | pl.LazyFrame) or not {"mask", "polygon", "box"} & set(source):
            return _table(source, where, options)
        source = source.astype(object).where(source.notna(), None).to_dict("records")
    values = list(source.values() if isinstance(source, Mapping) else source)
    if isinstance(source, Mapping) and values and all(hasattr(value, "shape") for value in values):
        held = {str(name): np.asarray(mask) for name, mask in source.items()}

        def take_apart(name: str, soft: bool = False) -> mask_folder.Layers:
            return mask_folder.split(held[name], f"{where} of {name}", lossy=soft)

        return mask_folder.assemble(mask_folder.split_all(take_apart, list(held), 1), where, {}, {})
    if (
        isinstance(source, Mapping)
        and "annotations" not in source
        and "shapes" not in source
        and all(isinstance(v, list) for v in values)
    ):
        return rows.read(({**row, "image": name} for name, some in source.items() for row in some or [{}]), where)
    if isinstance(source, list) and source and "bbox" not in source[0] and rows.describes_regions(source[0]):
        return rows.read(source, where)
    text = json.dumps(source, default=lambda value: value.decode() if isinstance(value, bytes) else value.tolist())
    return _json(text, where, options, predicted)
