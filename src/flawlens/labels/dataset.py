"""Joining images, truth and predictions into samples, with an account of all that did not join."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from flawlens.errors import InputError
from flawlens.imaging import headers
from flawlens.imaging.names import Index
from flawlens.imaging.samples import ImageSource, Sample
from flawlens.labels import attaching, frames, splits
from flawlens.labels.attaching import Attachment
from flawlens.labels.geometry import Placer
from flawlens.labels.label_set import Entry, LabelSet
from flawlens.labels.splits import Scope, Splits
from flawlens.notes import Account
from flawlens.options import ReaderOptions
from flawlens.runtime import collector
from flawlens.words import count, listing

_HOME_DEPTH = 2  # as in val/images and images/val


@collector.paused()
def join(
    pictures: Mapping[str, ImageSource] | None,
    truth: LabelSet,
    predictions: LabelSet | None,
    options: ReaderOptions,
    account: Account,
) -> list[Sample]:
    """A sample for every image that the truth speaks for. Without `pictures`, the labels give the images."""
    if not truth.entries:
        raise InputError(f"{truth.where}: it labels no defect, so there is nothing to measure.")
    joining = _Joining(pictures, truth, predictions, options, account)
    return joining.samples(joining.places_to_judge())


class _Joining:
    """The images, each known by its place, with the entries and the splits that belong to it."""

    def __init__(
        self,
        pictures: Mapping[str, ImageSource] | None,
        truth: LabelSet,
        predictions: LabelSet | None,
        options: ReaderOptions,
        account: Account,
    ) -> None:
        self.pictures = pictures
        self.truth = truth
        self.predictions = predictions
        self.options = options
        self.account = account
        self.absent_is_good = options.unlabelled == "good" or (options.unlabelled == "auto" and not truth.lists_good)
        self.wanted = splits.wanted(options)
        self.index = Index(self._named_images()) if pictures is None else Index(pictures, _home(pictures))
        self.true, self.splits = self._attach_truth()
        self.predicted = Attachment()
        if predictions:
            self.index.preferred = self._likely_judged()
            self.predicted = attaching.attach_predictions(predictions, self.index, truth, self.true)

    def _named_images(self) -> list[str]:
        """With no pictures, a good image that has no label file is known from a split's list or a prediction."""
        titles = list(dict.fromkeys(entry.title for entry in self.truth.entries))
        if not self.absent_is_good:
            return titles
        listed = [Entry(text, []) for texts in self.truth.splits.values() for text in texts]
        titles += attaching.unknown_titles(LabelSet(self.truth.where, self.truth.format, listed), Index(titles))
        if self.predictions:
            titles += attaching.unknown_titles(self.predictions, Index(titles))
        return titles

    def _attach_truth(self) -> tuple[Attachment, list[Splits]]:
        truth, index = self.truth, self.index
        image_splits = splits.declared(truth, index)
        entry_splits = [splits.NO_SPLIT] * len(truth.entries)
        if truth.splits:
            entry_splits = splits.declared(truth, Index((entry.title for entry in truth.entries), _folders(truth)))
        if self.wanted:
            index.preferred = self._in_wanted_splits(splits.completed(image_splits, truth, index, {}))
        true = attaching.attach_truth(truth, index, image_splits, entry_splits)
        return true, splits.completed(image_splits, truth, index, true.by_image)

    def _in_wanted_splits(self, image_splits: Sequence[Splits]) -> set[int]:
        return {place for place, own in enumerate(image_splits) if own & self.wanted}

    def _likely_judged(self) -> set[int]:
        """The images that a prediction means, if its name fits one in each of several splits."""
        if self.wanted:
            return self._in_wanted_splits(self.splits)
        labelled = {self.splits[place] for place in self.true.by_image}
        return {place for place, own in enumerate(self.splits) if own in labelled}

    def places_to_judge(self) -> list[int]:
        places = self._in_scope()
        unlabelled = [self.index.texts[place] for place in places if place not in self.true.by_image]
        if self.absent_is_good:
            self._require_no_strays(self.truth, self.true, unlabelled, "would count as good")
            fate = "without a label, taken as good (--unlabelled skip leaves out)"
            self.account.name(unlabelled, "image", fate, warning=False)
        else:
            fate = "that the truth does not list, left out (--unlabelled good counts them)"
            self.account.name(unlabelled, "image", fate)
            places = [place for place in places if place in self.true.by_image]
        self._note_unjoined(self.truth, self.true)
        if self.predictions:
            unpredicted = [self.index.texts[place] for place in places if place not in self.predicted.by_image]
            self._require_no_strays(self.predictions, self.predicted, unpredicted, "would count as passed")
            self._note_unjoined(self.predictions, self.predicted)
        return places

    def _in_scope(self) -> list[int]:
        true, predicted, as_is = self.true.by_image, self.predicted.by_image, self.options.as_is
        scope = Scope(self.index.texts, self.splits, self.truth, self.account)
        if self.wanted:
            scope.keep_only(self.wanted)
        elif self.options.unlabelled != "good":
            scope.drop_unlabelled_splits(true)
        if predicted and not as_is:
            scope.require_predictions(predicted)
            self._require_shared_names()
        if predicted and not self.wanted:
            scope.drop_unpredicted_splits(true, predicted, as_is)
        return scope.places

    def _require_shared_names(self) -> None:
        """With no pictures, predictions under other names would pass for false alarms on good images."""
        predicted = self.predicted.by_image
        if self.pictures is None and predicted.keys().isdisjoint(self.true.by_image):
            ours = listing((self.index.texts[place] for place in self.true.by_image), 2)
            theirs = listing((self.index.texts[place] for place in predicted), 2)
            raise InputError(
                f"No image with predictions ({theirs}) is one with labels ({ours}). Give both sides the same names "
                "or, if the model fired only on good images, add --as-is."
            )

    def _require_no_strays(self, labels: LabelSet, attachment: Attachment, bare: list[str], risk: str) -> None:
        """Regions with no image may belong to the `bare` images, which have none, and then a count would be wrong."""
        strays = [entry.title for entry in attachment.strays if entry.regions]
        if strays and bare and not self.options.as_is:
            raise InputError(
                f"{labels.where}: it has regions for {count(len(strays), 'image')} that cannot be found "
                f"({listing(strays, 3)}), while {count(len(bare), 'image')} {risk} for want of an entry "
                f"({listing(bare, 3)}). Make the names agree or, if these are other images, add --as-is."
            )

    def _note_unjoined(self, labels: LabelSet, attachment: Attachment) -> None:
        for entries, reason, warning in (
            (attachment.strays, "that did not join", True),
            (attachment.elsewhere, "that are not among those given", False),
        ):
            regions = count(sum(len(entry.regions) for entry in entries), "region")
            fate = f"of {Path(labels.where).name} {reason}, left out with {regions}"
            self.account.name([entry.title for entry in entries], "image", fate, warning)

    def samples(self, places: list[int]) -> list[Sample]:
        true_placer = Placer(self.truth.where)
        predicted_placer = Placer(self.predictions.where if self.predictions else "")
        samples, broken, turned = [], [], []
        for place in places:
            name = self.index.texts[place]
            source = None if self.pictures is None else self.pictures[name]
            try:
                header = None if source is None else headers.header(source)
            except headers.UnreadableImageError:
                broken.append(name)
                continue
            true = self.true.by_image.get(place, [])
            predicted = self.predicted.by_image.get(place, [])
            sides = (true_placer.where, true), (predicted_placer.where, predicted)
            frame = frames.of(name, header, sides, self.options.image_size)
            sample = Sample(
                name=name,
                image=source,
                width=frame.width,
                height=frame.height,
                truth=true_placer.place(true, name, frame),
                predictions=predicted_placer.place(predicted, name, frame),
                undo=frame.undo,
                frame=frame.kind,
                key=true[0].id if true else None,
                maps=tuple(entry.score_map for entry in predicted if entry.score_map),
                splits=self.splits[place],
                repeats=tuple(true_placer.repeats.get(name, ())),
            )
            samples.append(sample)
            if header and header.orientation > 1 and frame.undo == 1 and (true or predicted):
                turned.append(name)
        self.account.name(broken, "image", "that cannot be decoded, left out of every figure")
        fate = "with an EXIF rotation, taken to be labelled as viewers show them"
        self.account.name(turned, "image", fate, warning=False)
        true_placer.report(self.account)
        predicted_placer.report(self.account)
        return samples


def _home(pictures: Mapping[str, ImageSource]) -> Sequence[str]:
    """The innermost folders of the path that the pictures' names are relative to."""
    name, source = next(iter(pictures.items()), ("", None))
    if not isinstance(source, Path):
        return ()
    return source.parents[name.count("/")].resolve().parts[-_HOME_DEPTH:]


def _folders(labels: LabelSet) -> Sequence[str]:
    """The innermost folders of the path that the entries' names are relative to, if the labels are a folder."""
    path = Path(labels.where)
    return path.resolve().parts[-_HOME_DEPTH:] if path.is_dir() else ()
