"""The images that a table of readings names: where they are, and whether they are still those that were gauged."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flawlens import output
from flawlens.errors import InputError, reading
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.names import Index
from flawlens.imaging.thumbnails import inline
from flawlens.notes import Account
from flawlens.runtime.checksums import of_file

_CHECKSUM_DIGITS = 12  # enough to tell a changed image, and short enough for a summary of many


def record(source: str | Path, pictures: ImageSet) -> dict[str, Any]:
    """What `gauge` keeps of its images in summary.json."""
    files = _files(pictures)
    by_path = {path: _checksum(path) for path in set(files.values())}  # the pages of a stack share a file
    checksums = {name: by_path[path] for name, path in files.items()}
    return {"path": str(Path(source).resolve()), "checksums": checksums}


def _files(pictures: ImageSet) -> dict[str, Path]:
    if pictures.video:
        return {pictures.video.path.name: pictures.video.path}
    return {sample.name: sample.file for sample in pictures.samples if sample.file}


def _checksum(path: Path) -> str | None:
    try:
        return of_file(path)[:_CHECKSUM_DIGITS]
    except OSError:  # the gauge gives it a status
        return None


@dataclass(frozen=True, kw_only=True)
class GaugedImages:
    """A camera's folder is often filled again under the same names, so a name alone does not identify a part."""

    source: Any  #: a folder, a video or arrays by name
    where: str  #: the table
    checksums: Mapping[str, str | None] | None = field(default=None, repr=False)
    gauged_at: float | None = None  #: when the gauge wrote a summary.json that holds no checksums

    @classmethod
    def of(cls, table: Any, where: str, given: Any) -> "GaugedImages | None":
        """As `given`, or else where the gauge found them. Only that place is checked: another is the user's word."""
        gauged_at = None
        if isinstance(table, str | Path):
            summary = output.earlier_summary(Path(table).parent)
            recorded = summary.get("read")
            gauged_at = Path(table).with_name("summary.json").stat().st_mtime if summary else None
        else:
            recorded = table.account.sides if hasattr(table, "account") else {}
        match recorded:
            case {"images": {"path": str(path), **facts}} if _still_there(Path(path), given):
                stored = facts.get("checksums")
                checksums = stored if isinstance(stored, dict) else None
                return cls(source=path, where=where, checksums=checksums, gauged_at=gauged_at)
        return None if given is None else cls(source=given, where=where)

    def note_changes(self, names: Collection[str], account: Account) -> None:
        if names and (self.checksums is not None or self.gauged_at is not None):
            pictures = ImageSet.of(self.source, Account(), None, None)
            changed = self._changed(pictures, self._found(pictures, names))
            account.name(changed, "image", "changed since the gauge read them, and so not shown")

    def thumbnails(
        self, names: Collection[str], side: int, workers: int | None = None, bits: int | None = None
    ) -> dict[str, str]:
        """Those of the images that can be found and have not changed."""
        if not names:
            return {}
        pictures = ImageSet.of(self.source, Account(), workers, bits)
        found = self._found(pictures, names)
        for name in self._changed(pictures, found):
            del found[name]
        small = pictures.revisit(lambda _, pixels: inline(pixels, side), set(found.values()), "Drawing")
        return {name: small[own] for name, own in found.items() if own in small}

    def _found(self, pictures: ImageSet, names: Collection[str]) -> dict[str, str]:
        """Each name in the table, and that image's name in the folder."""
        if pictures.video:
            return {name: name for name in sorted(names)}
        index = Index(sample.name for sample in pictures.samples)
        places = {name: index.find(name, self.where) for name in sorted(names)}
        return {name: index.texts[place] for name, place in places.items() if place is not None}

    def _changed(self, pictures: ImageSet, found: Mapping[str, str]) -> list[str]:
        files = _files(pictures)
        if pictures.video:
            return list(found) if self._differs(*files.popitem()) else []
        return [name for name, own in found.items() if own in files and self._differs(own, files[own])]

    def _differs(self, name: str, path: Path) -> bool:
        if self.checksums is not None:
            return _checksum(path) != self.checksums.get(name)
        with reading(path):
            return self.gauged_at is not None and path.stat().st_mtime > self.gauged_at


def _still_there(path: Path, given: object) -> bool:
    """Whether the place that the gauge read holds images yet, and the user has named no other."""
    if given is not None and not (isinstance(given, str | Path) and Path(given).resolve() == path):
        return False
    try:
        ImageSet.of(path, Account(), None, None)
    except InputError:
        return False
    return True
