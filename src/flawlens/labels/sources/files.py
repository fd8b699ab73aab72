"""Telling the format of one label file."""

import io
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from flawlens.errors import InputError, reading
from flawlens.imaging import image_files
from flawlens.labels.formats import cvat, voc
from flawlens.labels.label_set import LabelSet
from flawlens.labels.sources import json_text, tables
from flawlens.labels.sources.unknown import DAMAGE, FORMATS, UnknownFormatError
from flawlens.options import ReaderOptions
from flawlens.runtime.text import decode, read_bytes, read_unicode
from flawlens.tables.reading import WORKBOOKS

MOST_XML_BYTES = 512 * 1024**2
MOST_XML_DEPTH = 100

TABLES = (".csv", ".tsv", ".parquet", *WORKBOOKS)
_ARCHIVES = (".zip", ".gz", ".tar", ".7z")
_XML_READERS = {"annotation": voc.read, "annotations": cvat.read}  #: by the tag of the root


def read(path: Path, options: ReaderOptions, predicted: bool) -> LabelSet:
    suffix = path.suffix.lower()
    where = str(path)
    with reading(path, *DAMAGE):
        if suffix == ".json":
            return json_text.read(read_unicode(path, options.encoding), where, options, predicted)
        if suffix in TABLES:
            return tables.read(path, where, options)
        if suffix == ".xml":
            root = _parse_xml(path, options.encoding)
            if root.tag in _XML_READERS:
                return _XML_READERS[root.tag](root, where, options)
    raise _refusal(path)


def _refusal(path: Path) -> InputError:
    suffix = path.suffix.lower()
    if suffix in _ARCHIVES:
        return InputError(f"{path}: this is an archive. Unpack it, and give the label file or folder inside.")
    read_bytes(path)  # if the file is missing, that is the cause to name
    if suffix == ".txt" or suffix in image_files.SUFFIXES:
        return InputError(f"{path}: YOLO labels and masks are read by the folder. Give the folder that holds it.")
    return UnknownFormatError(f"{path}: not a known label format ({FORMATS}).")


def _parse_xml(path: Path, encoding: str | None) -> Element:
    from defusedxml import DefusedXmlException, ElementTree

    data = read_bytes(path, MOST_XML_BYTES).lstrip()
    stream = io.StringIO(decode(data, path, encoding)) if encoding else io.BytesIO(data)
    depth = 0
    try:
        events = ElementTree.iterparse(stream, ("start", "end"))
        for event, _ in events:
            depth += 1 if event == "start" else -1
            if depth > MOST_XML_DEPTH:
                raise InputError(f"{path}: nested past the limit of {MOST_XML_DEPTH} levels.")
    except DefusedXmlException as error:
        raise InputError(f"{path}: it defines XML entities, which are never expanded. Save it without them.") from error
    except InputError:
        raise
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path}: not readable XML: {error}. If it is not UTF-8, name its --encoding.") from error
    root: Element = events.root  # type: ignore[attr-defined]
    return root
