"""The work of `explore`: read a subject, test it, and rank what stands out."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from flawlens import output
from flawlens.exploration import from_images, from_table, limits
from flawlens.exploration.context import Context
from flawlens.exploration.image_topics import TopicOptions
from flawlens.exploration.result import Exploration
from flawlens.exploration.salient import facts, ranking, repeats
from flawlens.exploration.salient.residuals import FEWEST_ROWS
from flawlens.exploration.salient.search import search
from flawlens.exploration.subject import Subject
from flawlens.imaging.repeat_shots import connect
from flawlens.inputs import FilePath, Names
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import Workers
from flawlens.statistics.components import principal
from flawlens.words import count

_FEW_GROUPS = 20


def explore(
    source: object,
    *,
    context: Context,
    bounds: Mapping[str, limits.Bounds],
    topics: TopicOptions,
    steps: Names,
    columns: Names,
    pictures: FilePath | None,
    workers: Workers,
    seed: int,
) -> Exploration:
    """`topics` and `steps` are for images, and `columns` and `pictures` for a table."""
    if from_table.is_table(source):
        subject = from_table.read(source, context, columns, pictures, workers, context.options.bits)
    else:
        output.check_ahead(writes=["images.csv"])
        subject = from_images.read(source, context, topic_options=topics, steps=steps, workers=workers)
    return _test(subject, limits.by_variable(subject.study, bounds), seed)


def _test(subject: Subject, bounds: dict[str, limits.Bounds], seed: int) -> Exploration:
    values = np.column_stack([variable.values for variable in subject.study.variables.values()])
    if not subject.grouped:
        subject = _with_repeats_grouped(subject, values)
    study = subject.study
    if study.size >= FEWEST_ROWS and study.group_count < _FEW_GROUPS:
        groups = count(study.group_count, "independent group")
        subject.account.add(f"With {groups}, only a very plain difference between them can be shown.", warning=True)
    broken = [facts.broken_limit(study, study.variables[name], low, high) for name, (low, high) in bounds.items()]
    hypotheses = ranking.ranked(study, search(study, seed), [*subject.facts, *filter(None, broken)])
    return Exploration(subject=subject, hypotheses=hypotheses, components=principal(values), limits=bounds, seed=seed)


def _with_repeats_grouped(subject: Subject, values: Array) -> Subject:
    """Rows that are alike in runs of one length become groups, joined to any that they had."""
    length = repeats.run_length(values)
    if length == 1:
        return subject
    study = subject.study
    subject.account.add(f"Each {length} {study.noun}s in a row are alike, so they are taken as repeats of one thing.")
    first_of_run = np.arange(study.size) // length * length
    joined = connect(study.size, np.column_stack([study.groups, study.groups[first_of_run]]))
    return replace(subject, study=replace(study, groups=joined[study.groups]))
