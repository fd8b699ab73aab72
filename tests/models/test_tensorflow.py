"""Converted graphs give the heatmaps of TensorFlow's own gradients."""

import cv2
import numpy as np
import pytest

import flawlens
from flawlens.errors import InputError
from tests.classifier.spreading import spread
from tests.conftest import optional

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def converter():
    optional("tf2onnx")


DIGITS = {
    f"{digit}.png": cv2.putText(
        np.zeros((28, 28), np.uint8), str(digit), (4, 23), cv2.FONT_HERSHEY_SIMPLEX, 0.9, 255, 2
    )
    for digit in (0, 2, 3, 5)
}
PIXELS = np.float32(list(DIGITS.values()))[..., None] / 255


@pytest.fixture(autouse=True)
def without_lean(monkeypatch):
    """TensorFlow's gradients say nothing of where the filters lean."""
    monkeypatch.setattr("flawlens.classifier.networks.centres._lean", lambda *_: 0j)


def audit(model):
    return flawlens.audit(model, DIGITS, classes=list("0123456789"), mean=0, std=1)


def agree(result, maps, slopes, centres):
    """`centres` are the first cell's and the step, worked out from the layers' padding and strides."""
    coarse = np.einsum("nrcf,nf->nrc", maps, np.mean(slopes, axis=(1, 2))).clip(0)
    assert np.abs(list(result.heatmaps().values()) - spread(coarse, (28, 28), centres)).max() < 1e-3


def by_tape(layers, cut):
    """The feature maps after `cut` layers, and the highest logit's gradient there."""
    import tensorflow as tf

    x = tf.constant(PIXELS)
    with tf.GradientTape() as tape:
        for at, layer in enumerate(layers[:-1], start=1):
            x = layer(x)
            if at == cut:
                tape.watch(maps := x)
        top = tf.reduce_max(tf.matmul(x, layers[-1].kernel) + layers[-1].bias, axis=1)
    return maps, tape.gradient(top, maps)


def test_a_frozen_graph(data):
    import tensorflow as tf

    path = data / "models/tf1/output_model.pb"
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        names = ["conv2d_input:0", "max_pooling2d_1/MaxPool:0", "dense_1/BiasAdd:0"]
        image, maps, logits = tf.import_graph_def(tf.compat.v1.GraphDef.FromString(path.read_bytes()), None, names)
        expected = session.run([maps, tf.gradients(tf.reduce_max(logits, axis=1), maps)[0]], {image: PIXELS})
    agree(result := audit(path), *expected, (3.5, 8))
    assert result.images["predicted_label"].to_list() == list("0235")


@pytest.mark.parametrize(("name", "centres"), [("keras3/mnist_cnn.keras", (7.5, 4)), ("tf1/mnist_cnn.h5", (3.5, 8))])
def test_keras_files(name, centres, data):
    import keras
    import tf_keras

    layers = (
        (tf_keras if name.endswith("h5") else keras).models.load_model(data / "models" / name, compile=False).layers
    )
    cut = [type(one).__name__ for one in layers].index("Flatten")
    agree(audit(data / "models" / name), *by_tape(layers, cut), centres)


def test_a_backbone_nested_as_one_layer(tmp_path):
    import keras
    from keras import layers

    keras.utils.set_random_seed(0)
    backbone = keras.Sequential(
        [
            layers.Normalization(mean=0.1, variance=0.2),
            layers.Conv2D(6, 3, 2, "same"),
            layers.BatchNormalization(),
            layers.Activation("swish"),
        ]
    )
    head = [
        layers.GlobalAveragePooling2D(),
        layers.Dropout(0.5),
        layers.Dense(9, "gelu"),
        layers.LayerNormalization(),
        layers.Dense(10, "softmax"),
    ]
    model = keras.Sequential([keras.Input((28, 28, 1)), backbone, *head])
    model.save(tmp_path / "nested.h5")
    for given in (model, tmp_path / "nested.h5"):
        agree(audit(given), *by_tape(model.layers, 1), (1, 2))
    keras.Sequential([keras.Input((28, 28, 1)), layers.Lambda(lambda x: x), backbone, *head]).save(tmp_path / "code.h5")
    with pytest.raises(InputError, match="Lambda"):
        audit(tmp_path / "code.h5")


def test_an_old_onnx_file(data):
    result = audit(data / "models/onnx/mnist.onnx")
    assert result.images["predicted_label"].to_list() == list("0235") and result.card.layer_size == (16, 4, 4)
