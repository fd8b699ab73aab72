"""`flawlens train`."""

import flawlens
from flawlens.arguments import require
from flawlens.commands.call import command, reader_options
from flawlens.commands.parameters import Backbone, Channels, Interpolation, Resize, SecondStage
from flawlens.errors import InputError, extra
from flawlens.inputs import FilePath, ImagesLike, Names, NetworkLike, Numbers, TableLike, Workers
from flawlens.options import DateOrder, Decimal

#: Of the options that describe a model, those that also apply to one that is trained here.
_FOR_ANY_NETWORK = {"--classes", "--size", "--resize", "--good"}


@command
def train(
    images: ImagesLike,
    *,
    metadata: TableLike | None = None,
    label: str | None = None,
    group: str | None = None,
    good: str | None = None,
    test: str | None = None,
    max_escape: float | None = None,
    max_false_reject: float | None = None,
    review: float | None = None,
    stage: SecondStage = "auto",
    folds: int = 5,
    out: FilePath | None = None,
    network: Backbone | None = None,
    size: str | None = None,
    resize: Resize | None = None,
    no_flips: bool = False,
    paper: bool = False,
    epochs: int | None = None,
    batch: int | None = None,
    learning_rate: float | None = None,
    weights: FilePath | None = None,
    model: NetworkLike | None = None,
    unseen: str | None = None,
    classes: Names = (),
    mean: Numbers | None = None,
    std: Numbers | None = None,
    channels: Channels | None = None,
    interpolation: Interpolation | None = None,
    crop: float | None = None,
    layer: str | None = None,
    output: str | None = None,
    seed: int = 0,
    workers: Workers | None = None,
    cluster: str | None = None,
    bits: int | None = None,
    encoding: str | None = None,
    decimal: Decimal | None = None,
    date_order: DateOrder | None = None,
) -> "flawlens.Trained":
    """Train a classifier that shows where it looks, and write it as one ONNX file.

    Parameters
    ----------
    images
        Folder with a folder per class, or with --label any folder of images.
    test
        COLUMN=VALUES of the metadata, or folder=NAMES. These images are kept out of all learning,
        and test the finished file.
    max_escape
        Send enough passes to a person that at most this share of bad images escapes. Exit with 1 unless images
        that nothing was tuned on show that, with 95% confidence.
    review
        Send this share of the images, the least certain, to a person.
    stage
        What gives the verdict. By default the simplest that is not clearly beaten.
    folds
        How many parts the groups are cut into. Each is judged after learning from the others.
    network
        The pretrained network, whose weights are downloaded on first use. By default dinov2, which stays frozen
        under a linear stage. The others are fine-tuned, and an option of fine-tuning selects mobilenetv3.
    size
        The network's input as WxH. By default the images' own, up to about 224x224.
    resize
        How images are brought to that size; by default stretch. With --model, as in its training.
    no_flips
        Do not fine-tune on mirrored copies. Use it where a mirrored part would be of another class.
    paper
        Fine-tune with the paper's optimiser, learning rate, batch and size, and no contrast layer.
    epochs
        Passes over the images in fine-tuning. By default 25, within 200 to 6,000 steps.
    batch
        Images per step of fine-tuning; by default 16.
    learning_rate
        The highest learning rate of fine-tuning; by default 0.001.
    weights
        The network's model.safetensors, for a machine that is offline.
    model
        Your own network, in any form that audit takes. Only the second stage is then fitted.
    unseen
        With --model, the images that it did not train on: COLUMN=VALUES of the metadata, or all.
    classes
        The class names, with commas between. With --model, in the order of its outputs.

    Returns
    -------
    Trained
        Its `inspector` is the content of the file. `held_out` and `tested` are audits of the folds and of the test.

    Examples
    --------
    >>> import flawlens
    >>> from flawlens.simulation import plates
    >>> folder = plates.produce("plates", 120)
    >>> lots = {"metadata": folder / "metadata.csv", "group": "lot"}
    >>> result = flawlens.train(folder / "images", **lots, out="trained")  # doctest: +SKIP
    >>> result.held_out.rates.escapes.rows  # doctest: +SKIP
    60
    """
    require(folds >= 2, "--folds", "2 or more", folds)
    with extra("train"):
        import xgboost  # noqa: F401 - it is first used after the training, which is too late to miss it

        from flawlens.classifier import training
    from flawlens.classifier.options import ImageInputs, LearningOptions, ModelOptions, TrainingOptions
    from flawlens.findings.limits import ErrorLimits
    from flawlens.models.input_options import InputOptions

    reader = reader_options()
    inputs = ImageInputs(images=images, metadata=metadata, label=label, group=group, reader=reader, workers=workers)
    description = ModelOptions(
        classes=reader.classes,
        good=good,
        input=InputOptions(
            mean=mean, std=std, size=size, resize=resize, interpolation=interpolation, crop=crop, channels=channels
        ),
        layer=layer,
        output=output,
    )
    limits = ErrorLimits(max_escape, max_false_reject)
    options = TrainingOptions(
        folds=folds, test=test, unseen=unseen, stage=stage, limits=limits, review=review, seed=seed
    )
    if model is None:
        _refuse_description(description.given, unseen)
        with extra("train"):
            from flawlens.classifier import pretrained
        of_fine_tuning = {"--paper": paper, "--epochs": epochs, "--batch": batch, "--learning-rate": learning_rate}
        learning = LearningOptions(
            network=_network(network, weights, [flag for flag, given in of_fine_tuning.items() if given]),
            weights=weights,
            paper=paper,
            epochs=epochs,
            batch=batch,
            learning_rate=learning_rate,
            flips=not no_flips,
        )
        result = pretrained.train(learning, inputs, description, options)
    else:
        _require_unseen(unseen)
        result = training.with_own_network(model, inputs, description, options)
    result.save(out)
    return result


def _network(named: str | None, weights: FilePath | None, of_fine_tuning: list[str]) -> str:
    from flawlens.classifier.networks.weights import are_a_transformers
    from flawlens.classifier.options import FROZEN

    if named == FROZEN and of_fine_tuning:
        raise InputError(f"{of_fine_tuning[0]} is for fine-tuning, and {FROZEN} stays frozen. Name another --network.")
    if named:
        return named
    return "mobilenetv3" if of_fine_tuning or (weights and not are_a_transformers(weights)) else FROZEN


def _refuse_description(given: list[str], unseen: str | None) -> None:
    idle = set(given) - _FOR_ANY_NETWORK
    if unseen:
        idle.add("--unseen")
    if idle:
        raise InputError(f"{min(idle)} describes a network of your own. Give it with --model.")


def _require_unseen(unseen: str | None) -> None:
    if unseen is None:
        raise InputError(
            "A second stage that is fitted on a network's own training images looks perfect and is not. "
            "Say which images the model did not train on: --unseen COLUMN=VALUES, or --unseen all."
        )
