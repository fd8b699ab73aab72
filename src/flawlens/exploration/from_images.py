"""The first step of `explore` on images or a video: numbers and topics for each image."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from flawlens import arguments
from flawlens.errors import InputError
from flawlens.exploration import baseline, failed_frames, image_measures, image_metadata, image_topics
from flawlens.exploration.changes import tolerances
from flawlens.exploration.changes.tolerances import Tolerance
from flawlens.exploration.context import Context
from flawlens.exploration.image_measures import ImageMeasures
from flawlens.exploration.image_topics import TopicOptions, TopicSet
from flawlens.exploration.salient import facts
from flawlens.exploration.salient.study import Tones, Variable
from flawlens.exploration.subject import COMPONENT_COLUMNS, Subject
from flawlens.features import texture
from flawlens.imaging import image_files
from flawlens.imaging.image_set import ImageSet
from flawlens.imaging.steps.chain import Chain
from flawlens.inputs import Names
from flawlens.notes import Account
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import Workers
from flawlens.tables.clashes import name_beside
from flawlens.tables.reading import Table, read_table
from flawlens.words import count

_TONES = (0.02, 0.99)  # the quantiles of an image that stand for its darkest and its brightest parts
_WORTH_THREADS = 10_000  # pixels; on smaller images, threads mostly wait for each other
_LEAST_MISFIT_CHANGE = 0.25  # of the usual misfit
_LOOKS = {
    "brightness": ("are darker", "are brighter"),
    "contrast": ("are flatter", "have more contrast"),
    "sharpness": ("are softer", "are crisper or grainier"),
    "haar_horizontal": ("have fewer fine level lines", "have more fine level lines"),
    "haar_vertical": ("have fewer fine upright lines", "have more fine upright lines"),
    "haar_diagonal": ("have less grain", "have more grain"),
    "red_share": ("are less red", "are redder"),
    "green_share": ("are less green", "are greener"),
    "blue_share": ("are less blue", "are bluer"),
    "topic_misfit": ("are laid out more as usual", "are laid out unlike the others"),
    "local_misfit": ("have fainter spots", "have stronger spots or marks"),
}
_LEAST_TOPIC_CHANGE = 0.05  # of a topic's share
_LEAST_COLOUR_CHANGE = 0.1  # in percentage points


@dataclass(frozen=True, kw_only=True)
class _Failures:
    blank: Array
    frozen: Array
    brightness: Array  #: as the camera gave it

    @property
    def sound(self) -> Array:
        return np.asarray(~self.blank & ~self.frozen)


@dataclass(frozen=True, kw_only=True)
class _Measured:
    """Images in time order."""

    arranged: image_metadata.ArrangedImages
    measures: list[ImageMeasures]
    fetch: baseline.Fetch


def read(
    source: object,
    context: Context,
    *,
    good: object,
    ranges: Mapping[str, Tolerance],
    topic_options: TopicOptions,
    steps: Names,
    workers: Workers,
) -> Subject:
    """`good` is None, or the images of a baseline. `ranges` are a model's tolerances, if any."""
    account = Account()
    step_texts = arguments.names(steps)
    chain = Chain(step_texts) if step_texts else None
    metadata = None if context.metadata is None else read_table(context.metadata, context.options)
    references = None
    if topic_options.references is not None:
        references = ImageSet.of(topic_options.references, account, workers, None)
    bits = context.options.bits
    images, of_baseline = _apart(source, good, account, workers=workers, bits=bits, skip=_files(references))
    size = image_measures.usual_size(images, chain)
    if workers is None and not chain and math.prod(size) < _WORTH_THREADS:
        images.workers = 1
    grid = image_measures.choose_grid(topic_options.grid, size)
    measured = _measured(images, metadata, context, chain, grid, of_camera=bool(ranges))
    if of_baseline:
        if not context.group:  # stated groups hold for both sets; else the metadata need not know the baseline
            metadata = None
            context = replace(context, time=None, position=(), exclude=())
        measured = _joined(_measured(of_baseline, metadata, context, chain, grid, of_camera=False), measured)
        account.add(f"The baseline has {count(measured.arranged.study.baseline, measured.arranged.study.noun)}.")
        account.notes += baseline.warnings(of_baseline.account)

    arranged = measured.arranged
    study = arranged.study
    measures = measured.measures
    numbers = _numbers(measures)
    failures = _failures(measures, numbers, prepared=chain is not None, compressed=images.video is not None)
    sound = failures.sound
    if not sound.any():
        raise InputError(f"All {count(study.size, study.noun)} are black. Check the camera, or the scale with --bits.")

    counts = np.array([image.counts for image in measures])
    topics = image_topics.fit(
        counts,
        sound=sound,
        groups=study.groups,
        grid=grid,
        options=topic_options,
        references=references,
        account=account,
    )
    root_areas = _root_areas(measures, account)
    variables = [_variable(name, np.where(sound, values, np.nan), root_areas) for name, values in numbers.items()]
    variables += _topic_variables(topics)
    if context.with_baseline and root_areas is not None:
        variables.append(Variable("size", root_areas, title="the images' mean side", unit=" px", prose=True))
    tones = Tones(*np.where(sound, np.quantile(counts, _TONES, axis=1), np.nan))
    brightness = Variable("brightness", failures.brightness, title="brightness", prose=True)
    is_later = np.arange(study.size) >= study.baseline
    failed = facts.failed_frames(study, failures.blank & is_later, failures.frozen & is_later, brightness)
    of_camera = {
        name: np.where(sound, [image.camera.get(name, np.nan) for image in measures], np.nan)
        for name in measures[-1].camera
    }
    return Subject(
        source=Path(source).resolve().name if isinstance(source, str | Path) else "Images",
        study=replace(study, variables={variable.name: variable for variable in variables}, tones=tones),
        facts=[*failed, *tolerances.broken(study, ranges, of_camera)],
        account=account,
        left_out=arranged.left_out,
        links={"": list(study.names)},
        fetch=measured.fetch,
        shown=np.flatnonzero([image.picture is not None for image in measures]),
        grouped=arranged.grouped,
        table=_table(arranged, numbers | topics.columns, failures),
        topics=topics,
    )


def _apart(
    source: object, good: object, account: Account, *, workers: Workers, bits: int | None, skip: frozenset[Path]
) -> tuple[ImageSet, ImageSet | None]:
    """The images, and those of any baseline. Where one folder lies inside the other, it is no part of that."""
    if good is None:
        return ImageSet.of(source, account, workers, bits, skip), None
    if baseline.holds(good, source):
        images = ImageSet.of(source, account, workers, bits, skip)
        if len(image_files.listed(good)) <= len(_files(images)):
            raise InputError(f"--baseline {good} holds no images but those in {source}. Give a good period.")
        account.add(f"The baseline's folder holds {source}, so the baseline is its other images.")
        return images, ImageSet.of(good, Account(), workers, bits, skip | _files(images))
    of_baseline = ImageSet.of(good, Account(), workers, bits, skip)
    return ImageSet.of(source, account, workers, bits, skip | _files(of_baseline)), of_baseline


def _measured(
    images: ImageSet,
    metadata: Table | None,
    context: Context,
    chain: Chain | None,
    grid: tuple[int, int],
    *,
    of_camera: bool,
) -> _Measured:
    by_name = image_measures.measure(images, chain, grid, of_camera=of_camera)
    arranged = image_metadata.arrange(images, by_name, metadata, context)
    return _Measured(
        arranged=arranged,
        measures=[by_name[name] for name in arranged.study.names],
        fetch=partial(image_measures.pictures, measures=by_name, images=images, chain=chain),
    )


def _joined(good: _Measured, later: _Measured) -> _Measured:
    names = [baseline.PREFIX + name for name in good.arranged.study.names]
    arranged = replace(
        later.arranged,
        study=baseline.joined_rows(good.arranged.study, later.arranged.study, names),
        metadata=pl.concat([good.arranged.metadata, later.arranged.metadata], how="diagonal_relaxed"),
    )
    fetch = partial(baseline.fetch_both, good.fetch, later.fetch)
    return _Measured(arranged=arranged, measures=good.measures + later.measures, fetch=fetch)


def _files(others: ImageSet | None) -> frozenset[Path]:
    samples = others.samples if others else []
    return frozenset(sample.file.resolve() for sample in samples if sample.file)


def _numbers(measures: list[ImageMeasures]) -> dict[str, Array]:
    """Each measure of all images. Those of colour are left out if every image is grey."""
    numbers = dict(zip(texture.NAMES, np.array([image.numbers for image in measures]).T, strict=True))
    colours = np.array([image.colours for image in measures])
    if np.ptp(colours):
        numbers |= dict(zip(texture.COLOURS, colours.T, strict=True))
    return numbers


def _failures(measures: list[ImageMeasures], numbers: dict[str, Array], prepared: bool, compressed: bool) -> _Failures:
    """Steps can hide a black frame, so `prepared` images are judged by the pixels that the camera gave."""
    probes = np.array([image.probe for image in measures])
    brightness = probes.mean(axis=1) if prepared else numbers["brightness"]
    contrast = probes.std(axis=1) if prepared else numbers["contrast"]
    blank = failed_frames.blank(brightness, contrast)
    digests = np.array([image.digest for image in measures])
    frozen = failed_frames.frozen(digests, probes, compressed) & ~blank
    return _Failures(blank=blank, frozen=frozen, brightness=brightness)


def _root_areas(measures: list[ImageMeasures], account: Account) -> Array | None:
    """What makes the Haar norms of images comparable, if they differ in size."""
    sizes = {image.shape for image in measures}
    if len(sizes) == 1:
        return None
    account.add(
        f"The images have {len(sizes):,} sizes, so their Haar norms cannot be compared as they stand. "
        "The tests and charts take them per pixel (over the root of the area).",
        warning=True,
    )
    return np.asarray(np.sqrt([np.prod(image.shape) for image in measures]))


def _variable(name: str, values: Array, root_areas: Array | None) -> Variable:
    variable = partial(Variable, name, looks=_LOOKS.get(name), prose=True)
    if name in texture.COLOURS:
        title = f"share of {name.removesuffix('_share')}"
        return variable(values, title=title, unit=" points", least_change=_LEAST_COLOUR_CHANGE)
    if name in ("brightness", "contrast"):
        return variable(values, title=name, unit=" grey levels")
    title = name.replace("_", " ")
    if name in texture.HAAR:
        title = f"{name.removeprefix('haar_')} Haar norm"
        if root_areas is not None:
            title += " per pixel"
            values = values / root_areas
    return variable(values, title=title, outliers=name not in texture.TEXTURE, abstract=True)


def _topic_variables(fitted: TopicSet) -> list[Variable]:
    variables = []
    if len(fitted.topics) > 1:  # a single topic's share is always 1
        for topic in fitted.topics:
            share = Variable(
                topic.column,
                fitted.columns[topic.column],
                title=f"share of {topic.title}",
                outliers=False,
                least_change=_LEAST_TOPIC_CHANGE,
                looks=(f"are less like {topic.title}", f"are more like {topic.title}"),
                prose=True,
            )
            variables.append(share)
    for name, title in (("topic_misfit", "misfit to the topics"), ("local_misfit", "local misfit")):
        values = fitted.columns[name]
        least = _LEAST_MISFIT_CHANGE * float(np.nanmedian(values))
        variables.append(
            Variable(name, values, title=title, least_change=least, abstract=True, looks=_LOOKS[name], prose=True)
        )
    return variables


def _table(arranged: image_metadata.ArrangedImages, columns: dict[str, Array], failures: _Failures) -> pl.DataFrame:
    """images.csv, but for the principal components."""
    status = np.select([failures.blank, failures.frozen], ["black", "frozen"], "ok")
    ours = pl.DataFrame({"image": arranged.study.names} | columns | {"status": status}).fill_nan(None)
    taken = (*ours.columns, *COMPONENT_COLUMNS)
    return ours.hstack(arranged.metadata.rename(lambda name: name_beside(name, taken)))
