"""The work of `explore`: read a subject, test it, and rank what stands out."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from flawlens import output
from flawlens.exploration import baseline, from_images, from_table, limits
from flawlens.exploration.changes import hypotheses as changes
from flawlens.exploration.changes import tolerances, verdict
from flawlens.exploration.changes.signals import Watch
from flawlens.exploration.context import Context
from flawlens.exploration.image_topics import TopicOptions
from flawlens.exploration.result import Exploration
from flawlens.exploration.salient import facts, ranking
from flawlens.exploration.salient.search import search
from flawlens.exploration.subject import Subject
from flawlens.imaging.repeat_shots import connect
from flawlens.inputs import FilePath, Names
from flawlens.runtime.arrays import Array
from flawlens.runtime.parallel import Workers
from flawlens.statistics.components import principal
from flawlens.tables import unnamed_groups
from flawlens.tables.columns import FEW_GROUPS, FEWEST_ROWS
from flawlens.words import count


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
    good: object = None,
    probed: FilePath | None = None,
    fail_on_alarm: bool = False,
) -> Exploration:
    """`topics` and `steps` are for images, and `columns` and `pictures` for a table. `good` is any baseline."""
    leading = baseline.leading_rows(good)
    apart = None if leading is not None else good
    if from_table.is_table(source):
        subject = _read_tables(source, apart, context, columns, pictures, workers)
    else:
        output.check_ahead(writes=["images.csv"])
        ranges = tolerances.load(probed) if probed else {}
        subject = from_images.read(
            source, context, good=apart, ranges=ranges, topic_options=topics, steps=steps, workers=workers
        )
    if leading is not None:
        subject = baseline.with_leading(subject, leading)
    if good is not None:
        baseline.require_enough(subject.study)
    return _test(subject, limits.by_variable(subject.study, bounds), seed, fail_on_alarm)


def _read_tables(
    source: object, good: object, context: Context, columns: Names, pictures: FilePath | None, workers: Workers
) -> Subject:
    later = from_table.opened(source, context, columns)
    if good is None:
        return from_table.subject(later, context, pictures, workers)
    before = from_table.opened(good, context, columns)
    readings = from_table.shared_readings(before, later)
    return baseline.joined_tables(
        from_table.subject(before.with_readings(readings, context), context, None, workers),
        from_table.subject(later.with_readings(readings, context), context, pictures, workers),
    )


def _test(subject: Subject, bounds: dict[str, limits.Bounds], seed: int, fail_on_alarm: bool) -> Exploration:
    values = np.column_stack([variable.values for variable in subject.study.variables.values()])
    if not subject.grouped and not subject.study.baseline:  # a baseline's forecast allows for neighbours that are alike
        subject = _with_repeats_grouped(subject, values)
    if subject.study.baseline and subject.study.of_images and not subject.grouped:
        subject = _with_lots_counted(subject, values)
    study = subject.study
    if study.size >= FEWEST_ROWS and study.group_count < FEW_GROUPS:
        groups = count(study.group_count, "independent group")
        subject.account.add(f"With {groups}, only a very plain difference between them can be shown.", warning=True)
    broken = [facts.broken_limit(study, study.variables[name], low, high) for name, (low, high) in bounds.items()]
    plain_facts = [*subject.facts, *filter(None, broken)]
    result = partial(Exploration, subject=subject, components=principal(values), limits=bounds, seed=seed)
    if not study.baseline:
        return result(hypotheses=ranking.ranked(study, search(study, seed), plain_facts))
    watch = Watch(study)
    later_facts = [fact for fact in plain_facts if fact.rows.max() >= study.baseline]
    found = changes.find(study, watch) + ranking.camera_first(later_facts)
    least = verdict.sensitivities(watch)
    gate = verdict.gate(study, found, least) if fail_on_alarm else None
    return result(hypotheses=found, sensitivities=least, verdict=gate)


def _with_repeats_grouped(subject: Subject, values: Array) -> Subject:
    """Rows that are alike in runs become groups, joined to any that they had."""
    runs = unnamed_groups.repeats(values, unequal=not subject.study.of_images)  # likeness has grouped those
    if runs is None:
        return subject
    study = subject.study
    subject.account.add(
        f"The {study.noun}s fall into {runs[-1] + 1:,} runs that are alike, so each is taken as repeats of one thing "
        "(--group overrides)."
    )
    first_of_run = np.searchsorted(runs, runs)
    joined = connect(study.size, np.column_stack([study.groups, study.groups[first_of_run]]))
    return replace(subject, study=replace(study, groups=joined[study.groups]))


def _with_lots_counted(subject: Subject, values: Array) -> Subject:
    study = subject.study
    lots = unnamed_groups.lot_count(values[: study.baseline])
    if lots is None:
        return subject
    subject.account.add(
        "The baseline's pictures differ from stretch to stretch, as lots do. A change must stand out from that, "
        "so only a large one shows. If there are lots, name them with --group."
    )
    return replace(subject, study=replace(study, lots=lots))
