"""Graphs as converters write them, and graphs that claim too much."""

import onnx
import pytest
from onnx import helper
from polars.testing import assert_frame_equal

import flawlens
from flawlens import InputError
from tests import networks
from tests.networks import PLAIN, layer


def zipped(path, **labels):
    model = onnx.load(path)
    scores = model.graph.output.pop().name
    model.graph.node.append(helper.make_node("ZipMap", [scores], ["by_class"], domain="ai.onnx.ml", **labels))
    key = onnx.TensorProto.STRING if "classlabels_strings" in labels else onnx.TensorProto.INT64
    dictionary = helper.make_map_type_proto(key, helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, []))
    model.graph.output.append(helper.make_value_info("by_class", helper.make_sequence_type_proto(dictionary)))
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 1))
    onnx.save(model, path.with_name("zipped.onnx"))
    return path.with_name("zipped.onnx")


def audit(path, classes="OK,dent,scratch", **options):
    return flawlens.audit(path, networks.pictures(), classes=classes, **PLAIN, **options)


@pytest.mark.parametrize(
    "labels", [{"classlabels_strings": ["OK", "dent", "scratch"]}, {"classlabels_int64s": [0, 1, 2]}]
)
def test_scores_that_leave_through_a_zipmap(labels, tmp_path):
    plain = networks.small(tmp_path / "plain.onnx")
    assert_frame_equal(audit(zipped(plain, **labels)).images, audit(plain).images)


def test_a_zipmap_states_the_order_of_the_classes(tmp_path):
    path = zipped(networks.small(tmp_path / "plain.onnx"), classlabels_strings=["dent", "OK", "scratch"])
    with pytest.raises(InputError, match="another order than --classes: dent,OK,scratch"):
        audit(path)


@pytest.mark.parametrize(("side", "size"), [(60_000, None), ("any", "60000x60000")])
def test_a_huge_input_is_refused(side, size, tmp_path):
    layers = [*networks.body(), layer("GlobalAveragePool"), layer("Flatten"), networks.dense(8, 3)]
    path = networks.sequential(tmp_path / "huge.onnx", (3, side, side), layers)
    with pytest.raises(InputError, match="60,000 x 60,000 pixels is past the limit"):
        audit(path, size=size, resize="stretch")
