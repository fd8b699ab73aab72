"""Tables of labels and scores as people keep them in a spreadsheet."""

import pytest

import flawlens
from flawlens.labels.recognise import read_labels
from flawlens.options import ReaderOptions


def saved(path, *rows):
    path.write_text("\n".join(rows) + "\n", encoding="utf-8")
    return path


def names(path, **options):
    return [entry.title for entry in read_labels(path, ReaderOptions(), 1, **options).entries]


@pytest.mark.parametrize(
    ("suffix", "total"),
    [(".png", "合計,6"), (".png", "Mittel,,2.5,1,5,5"), (".png", ",,,,30,30"), ("", "Total,6"), ("", "Summa,,15")],
)
def test_a_total_under_boxes_is_no_image(suffix, total, tmp_path):
    rows = [f"p{n}{suffix},dent,{n},1,5,5" for n in range(6)]
    clean = saved(tmp_path / "clean.csv", "image,label,x,y,width,height", *rows)
    assert names(saved(tmp_path / "t.csv", "image,label,x,y,width,height", *rows, total)) == names(clean)


def test_a_total_under_classes_is_named(tmp_path):
    path = saved(tmp_path / "t.csv", "image,label", *(f"p{n}.png,{n % 2}" for n in range(8)), "Razem,4")
    labels = read_labels(path, ReaderOptions(), 1)
    assert len(labels.entries) == 8
    assert "Razem" in " ".join(labels.notes)


def test_a_last_image_without_a_suffix_keeps_its_box(tmp_path):
    rows = [f"{name},dent,{n},1,5,5" for n, name in enumerate(["p1.png", "p2.png", "p3.png", "golden"])]
    assert "golden" in names(saved(tmp_path / "t.csv", "image,label,x,y,width,height", *rows))


def test_a_good_class_in_another_language_is_asked_for(tmp_path):
    truth = saved(tmp_path / "t.csv", "image,label", *(f"p{n}.png,{'不良' if n % 2 else '良品'}" for n in range(8)))
    scores = {f"p{n}.png": 0.1 + 0.8 * (n % 2) for n in range(8)}
    given = {"truth": truth, "predictions": scores, "no_images": True, "confidence": 0.5}
    with pytest.raises(flawlens.InputError, match="--good"):
        flawlens.explain(**given)
    counts = flawlens.explain(**given, good=["良品"]).counts
    assert (counts["correct"], counts["missed"]) == (4, 0)


def test_a_running_time_beside_verdicts_is_no_score(tmp_path):
    path = saved(tmp_path / "t.csv", "image,pred,latency", *(f"p{n}.png,{n % 2},0.03{n}" for n in range(8)))
    with pytest.raises(flawlens.InputError, match="no threshold on latency"):
        names(path, predicted=True)


def test_spellings_of_a_class_are_one(tmp_path):
    rows = [f"p{n}.png,{name},1,1,5,5" for n, name in enumerate(["RAYÉ", "rayé", "rayé", "raye\u0301"])]
    path = saved(tmp_path / "t.csv", "image,label,x,y,width,height", *rows)
    assert read_labels(path, ReaderOptions(), 1).labels() == {"rayé"}


def test_class_ids_that_pandas_wrote_as_fractions(tmp_path):
    path = saved(tmp_path / "t.csv", "ImageId,ClassId,EncodedPixels", "a.png,1.0,3 4", "b.png,,", "c.png,2.0,5 2")
    assert read_labels(path, ReaderOptions(), 1).labels() == {"1", "2"}
