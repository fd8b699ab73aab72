import re

import pytest

from flawlens.report import series, svg


def labels(chart):
    return re.findall(r">([^<]+)</text>", chart.drawing)


def test_a_log_axis_gives_each_decade_the_same_width():
    plot = svg.Plot((1, 1000), (0, 1), log=True, shares=True)
    assert plot.x(10) - plot.x(1) == pytest.approx(plot.x(1000) - plot.x(100))
    assert plot.left < plot.x(1) < plot.x(1000) < plot.right
    shares = ["0%", "20%", "40%", "60%", "80%", "100%"]
    assert labels(plot.draw("Size", "Found", [])) == ["1", "10", "100", "1,000", *shares, "Size", "Found"]


@pytest.mark.parametrize("most", [1, 2, 3, 4, 5])
def test_an_axis_has_two_marks_to_give_its_scale(most):
    for low in range(1, 30):
        for span in range(1, 30):
            marks = svg.ticks(low + 0.1, low + span - 0.1, most)
            assert 2 <= len(marks) <= 6
            assert low < marks[0] < marks[-1] < low + span


def test_long_names_still_get_two_marks():
    names = [f"pitted_surface_{number}.jpg" for number in range(1, 178)]
    assert [place for place, _ in series.marks(names, 400)] == [1, 100]


def test_a_short_log_axis_has_two_marks_to_give_its_scale():
    assert svg.log_ticks(6, 18) == [6, 18]
    assert svg.log_ticks(6, 21) == [10, 20]


def test_a_log_axis_of_one_value_has_a_mark():
    plot = svg.Plot((36, 36), (0, 1), log=True)
    assert plot.x(36) == pytest.approx((plot.left + plot.right) / 2)
    assert "36" in labels(plot.draw("Size", "Found", []))


def test_a_chart_shows_in_a_notebook_with_its_text_as_text():
    chart = svg.Plot((0, 1), (0, 1)).draw("<b>", "y", [])
    assert chart._repr_html_().startswith("<iframe")
    assert "<b>" not in chart.to_html()
