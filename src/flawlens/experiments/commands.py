"""The commands that act on what was found, with the settings that `probe` was given."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

from scipy.special import logit

from flawlens.detection.variations import Variation
from flawlens.experiments.cures.cure import Cure
from flawlens.labels.label_set import TrainingSet
from flawlens.options import Adaptations
from flawlens.words import number


@dataclass(frozen=True, kw_only=True)
class Commands:
    model: Path | None = None  #: None for what was given in memory
    images: Path | None = None
    classifier: bool = False
    has_truth: bool = True
    training: TrainingSet | None = None
    model_flags: Sequence[str] = ()  #: those that `predict` needs to run the model as it is
    reader_flags: Sequence[str] = ()  #: those that `prepare` needs to read the labels

    def applying(self, cure: Cure) -> str:
        """What runs the model with a cure: a line for the shell or, for a function, for Python."""
        adaptations = cure.treatment.adaptations
        thresholds = cure.judge.thresholds
        if self.classifier:
            assert thresholds is not None and thresholds.rest is not None
            return self._for_classifier(adaptations, thresholds.rest)
        if self.model is None:
            arguments = [f"{name}={value!r}" for name, value in _changed(adaptations).items()]
            arguments += [f"confidence={thresholds.typed!r}"] if thresholds else []
            return f"flawlens.predict(model, images, {', '.join(arguments)})"
        confidence = [f"--confidence={thresholds.typed}"] if thresholds else []
        flags = [*self.model_flags, *adaptations.flags(), *confidence]
        return _line("predict", self.model, self.images or "IMAGES", *flags, "--out", "cured")

    def _for_classifier(self, adaptations: Adaptations, threshold: float) -> str:
        rule = f"reject from a score of {number(threshold)}"
        if self.model and 0 < threshold < 1:
            rule += f", which is a risk of {number(logit(threshold), 4)} in images.csv"
        if adaptations.flips:
            return f"# Average the scores of each image and of its three mirror images, and {rule}."
        line = _line("prepare", self.images or "IMAGES", *adaptations.flags(), "--out", "cured")
        return f"{line}\n# Run the model on cured/images, and {rule}."

    def copying(self, variations: Sequence[Variation]) -> str:
        """The line that adds edited copies to the training set. Empty where there are no regions to copy."""
        if not self.has_truth:
            return ""
        files: list[object] = ["TRAINING_IMAGES", "--truth", "TRAINING_LABELS"]
        if self.training:
            files = [self.training.images, "--truth", self.training.labels, "--split", "train"]
        toward = ",".join(variation.typed for variation in variations)
        return _line("prepare", *files, *self.reader_flags, "--toward", toward, "--out", "with-copies")


def _line(*words: object) -> str:
    return shlex.join(["flawlens", *map(str, words)])


def _changed(adaptations: Adaptations) -> dict[str, object]:
    """As Python's arguments."""
    values = {one.name: getattr(adaptations, one.name) for one in fields(adaptations)}
    if adaptations.tile:
        values["tile"] = "x".join(map(str, adaptations.tile))
    return {name: value for name, value in values.items() if value and value != getattr(Adaptations, name)}
