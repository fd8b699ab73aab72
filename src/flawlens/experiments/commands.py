"""The commands that act on what was found, with the settings that `probe` was given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import TypeAlias

from scipy.special import logit

from flawlens.detection.variations import Variation
from flawlens.experiments.cures.cure import Cure
from flawlens.experiments.setup import Setup
from flawlens.labels.thresholds import Thresholds
from flawlens.words import number

#: Gives a command's line, with these arguments in place of those that `probe` was given.
Line: TypeAlias = Callable[[Mapping[str, object]], str]


@dataclass(frozen=True, kw_only=True)
class Commands:
    setup: Setup
    predict: Line
    prepare: Line

    def applying(self, cure: Cure) -> str:
        """What runs the model with a cure."""
        adaptations = cure.treatment.adaptations
        thresholds = cure.judge.thresholds
        if self.setup.subject.classifier:
            return self._for_classifier(cure)
        arguments = asdict(adaptations) | {
            "tile": adaptations.tile and "x".join(map(str, adaptations.tile)),
            "confidence": thresholds and self._as_the_model_names_them(thresholds).typed,
        }
        return self.predict(arguments | {"metadata": None})

    def copying(self, variations: Sequence[Variation]) -> str:
        """The line that adds edited copies to the training set. Empty where there are no regions to copy."""
        if not any(case.defects for case in self.setup.subject.cases):
            return ""
        files: dict[str, object] = {"images": "TRAINING_IMAGES", "truth": "TRAINING_LABELS", "split": None}
        if training := self.setup.training:
            files = {"images": training.images, "truth": training.labels, "split": "train"}
        run = self.setup.run  # --classes names a classifier's outputs, and a segmenter's background too
        classes = run.dataset.inputs.options.classes if run else None
        toward = [variation.typed for variation in variations]
        return self.prepare(files | {"toward": toward, "classes": classes, "steps": None, "as_is": None})

    def _as_the_model_names_them(self, thresholds: Thresholds) -> Thresholds:
        own_names = {true: own for own, true in self.setup.model.renamed.items()}
        by_class = {own_names.get(name, name): value for name, value in thresholds.by_class.items()}
        return replace(thresholds, by_class=by_class)

    def _for_classifier(self, cure: Cure) -> str:
        """`predict` runs an inspector only as it is, so the rest is said in a comment."""
        threshold = cure.judge.threshold("")
        rule = f"reject from a score of {number(threshold)}"
        if self.setup.model.kind == "inspector" and 0 < threshold < 1:
            rule += f", which is a risk of {number(logit(threshold), 4)} in images.csv"
        adaptations = cure.treatment.adaptations
        if adaptations.flips:
            return f"# Average the scores of each image and of its three mirror images, and {rule}."
        line = self.prepare({"steps": adaptations.steps, "truth": None, "classes": None})
        return f"{line}\n# Run the model on the prepared images, and {rule}."
