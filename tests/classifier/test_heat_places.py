"""A trained network's heat lies on a planted spot, although its filters lean."""

import numpy as np
import pytest

from tests.conftest import optional

pytestmark = pytest.mark.slow
optional("timm")

from benchmarks.heat_places import misses  # noqa: E402


def test_mobilenet(tmp_path):
    """Its windows' centres lie 14 px up and to the left of what they answer."""
    found = misses("mobilenetv3_small_100.lamb_in1k", 192, tmp_path, count=16)
    assert np.abs(np.median(found, axis=0)).max() < 4
