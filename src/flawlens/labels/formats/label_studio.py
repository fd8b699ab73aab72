"""Label Studio's JSON export: which version of a task counts, its images, and each region's class."""

import base64
import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import parse_qs, unquote, urlsplit

from flawlens.errors import InputError
from flawlens.imaging.names import Name
from flawlens.imaging.samples import Region
from flawlens.labels.formats import label_studio_shapes, reading_rules
from flawlens.labels.label_set import Entry, LabelSet, class_name, size_of
from flawlens.options import ReaderOptions
from flawlens.words import listing

Task: TypeAlias = dict[str, Any]
Version: TypeAlias = dict[str, Any]  #: one labeller's annotation of a task, or one model's prediction
Answer: TypeAlias = dict[str, Any]  #: a shape, a class, or any other answer within a version

_UPLOADED = re.compile(r"/data/upload/(\d+/)?")
_UPLOAD_PREFIX = re.compile(r"(^|(?<=/))[0-9a-f]{8}-(?=[^/]+$)")
_NO_REGIONS = {"keypoint": "keypoints", "choices": "image tags", "taxonomy": "image tags", "relation": "relations"}


def read(text: str, where: str, options: ReaderOptions, predicted: bool) -> LabelSet:
    content = json.loads(text)
    tasks = content if isinstance(content, list) else [content]
    labels = LabelSet(where, "Label Studio", [], lists_good=True)
    scored = predicted and any(task.get("predictions") for task in tasks)
    kind = "predictions" if scored else "annotations"
    doubled = 0
    models = set()
    for task in tasks:
        versions = _versions(task, kind)
        if not versions:
            if not predicted:
                labels.skipped["tasks that nobody has annotated"] += 1
            continue
        doubled += len(versions) > 1
        chosen = max(reversed(versions), key=_precedence)
        models.add(str(chosen.get("model_version")))
        labels.entries += _entries(task, chosen, labels, options, scored)
    if doubled:
        labels.notes.append(f"Tasks with several {kind} ({doubled:,}): the ground truth or else the latest was read.")
    if len(models) > 1 and scored:
        labels.notes.append(f"Its predictions come from several model versions: {listing(sorted(models))}.")
    return labels


def _versions(task: Task, kind: str) -> list[Version]:
    given = task.get(kind) or []
    if not given and kind == "annotations":
        given = task.get("completions") or []  # their name before Label Studio 1.0
    if any(not isinstance(version, dict) for version in given):
        raise ValueError(f"it has only the ids of its {kind}. Export them in full")
    return [version for version in given if not (version.get("was_cancelled") or version.get("skipped"))]


def _precedence(version: Version) -> tuple[bool, str]:
    return bool(version.get("ground_truth")), str(version.get("updated_at") or version.get("created_at") or "")


def _entries(task: Task, version: Version, labels: LabelSet, options: ReaderOptions, scored: bool) -> list[Entry]:
    """An entry for each image of a task."""
    entries = []
    for link, results in _results_by_image(task, version["result"], labels.where).items():
        name, *aliases = _names(link, task)
        sizes = (size_of(result.get("original_width"), result.get("original_height")) for result in results)
        size = next(filter(None, sizes), None)
        regions = []
        for parts in _by_region(results):
            value = {key: item for part in parts for key, item in part.get("value", {}).items()}
            if not label_studio_shapes.is_drawn(value):
                kind = parts[0]["type"].removesuffix("labels")
                labels.skipped[_NO_REGIONS.get(kind, f"results of the kind {kind}")] += 1
            elif geometry := label_studio_shapes.geometry(value, size, labels, options):
                confidence = _confidence([*parts, value, version], labels) if scored else None
                regions.append(Region(_class(value), *geometry, confidence))
        entries.append(Entry(name, regions, size, relative=True, aliases=tuple(aliases)))
    return entries


def _results_by_image(task: Task, results: list[Answer], where: str) -> dict[str, list[Answer]]:
    """The results by the link of their image. A task may show several images, or a list of them."""
    fields = _image_fields(task) or {"": [task.get("file_upload") or Path(where).stem]}
    targets = {result.get("to_name") for result in results if label_studio_shapes.is_drawn(result.get("value", {}))}
    unknown = targets - set(fields)
    if unknown and len(fields) > 1 and (len(targets) > 1 or "image" not in fields):
        raise InputError(
            f"{where}: a task has several images ({listing(fields)}), and its shapes do not say which they are on. "
            "Give each Image tag the name of its field, or keep one image in a task's data."
        )
    usual = "image" if "image" in fields else next(iter(fields))
    shown = [target if target in fields else usual for target in targets] or [usual]
    by_link: dict[str, list[Answer]] = {link: [] for field in sorted(shown) for link in fields[field]}
    for result in results:
        field = result["to_name"] if result.get("to_name") in shown else min(shown)
        by_link[fields[field][result.get("item_index") or 0]].append(result)
    return by_link


def _image_fields(task: Task) -> dict[str, list[str]]:
    """The links in the fields of a task's data that name images; failing that, its likeliest text."""
    fields = {}
    for key, value in (task.get("data") or {}).items():
        links = value if isinstance(value, list) else [value]
        if links and all(isinstance(link, str) and link for link in links):
            fields[key] = links
    images = {key: links for key, links in fields.items() if Name.of(_path(links[0])).suffix}
    if len({Name.of(_names(links[0], task)[0]).stem for links in images.values()}) > 1:
        return images
    if not images and Name.of(task.get("file_upload") or "").suffix:
        return {}
    candidates = images or fields  # one image, which a second field may name too
    likeliest = sorted(candidates, key=lambda key: key != "image")[:1]
    return {key: candidates[key] for key in likeliest}


def _path(link: str) -> str:
    """The file behind a link, which for local and cloud storage stands in the query."""
    url = urlsplit(link)
    query = parse_qs(url.query)
    if "fileuri" in query:
        stored = query["fileuri"][0]
        return urlsplit(stored if "://" in stored else base64.urlsafe_b64decode(stored + "==").decode()).path
    return query["d"][0] if "d" in query else unquote(url.path)


def _names(link: str, task: Task) -> list[str]:
    """What the image may be called on disk. An upload gets a prefix, and underscores for its spaces."""
    path = _path(link)
    if not _UPLOADED.match(path) and link != task.get("file_upload"):
        return [path.lstrip("/")]
    stored = _UPLOADED.sub("", path)
    original = _UPLOAD_PREFIX.sub("", stored)
    return [original, stored, original.replace("_", " ")]


def _by_region(results: list[Answer]) -> list[list[Answer]]:
    """The results that share an id are one region: its shape, and apart from it its class.

    Programs that write predictions may give every shape one id, so a shape in another place starts another region.
    """
    regions: list[list[Answer]] = []
    latest: dict[object, list[Answer]] = defaultdict(list)
    for result in results:
        parts = latest[result.get("id")]
        if not parts or result.get("id") is None or any(_lie_apart(result, part) for part in parts):
            parts = latest[result.get("id")] = []
            regions.append(parts)
        parts.append(result)
    return regions


def _lie_apart(first: Answer, second: Answer) -> bool:
    places = [label_studio_shapes.place(result.get("value", {})) for result in (first, second)]
    return any(places[1].get(key, item) != item for key, item in places[0].items())


def _class(value: dict[str, Any]) -> str:
    """The region's labels; failing these, what was chosen for it."""
    names = next((item for key, item in value.items() if key.endswith("labels") and item), None)
    names = names or value.get("choices") or [path[-1] for path in value.get("taxonomy", [])]
    return class_name("+".join(map(str, names)))


def _confidence(holders: list[dict[str, Any]], labels: LabelSet) -> float | None:
    scores = (holder["score"] for holder in holders if holder.get("score") is not None)
    return reading_rules.confidence(next(scores, None), labels)
