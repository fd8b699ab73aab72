"""A frame's time is the file's own, also where the rate varies."""

import struct
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

import flawlens
from flawlens.imaging import videos
from flawlens.imaging.image_set import ImageSet
from flawlens.notes import Account
from tests import networks

FRAMES = [np.full((32, 32, 3), 40 * number, np.uint8) for number in range(6)]
MILLISECONDS = [100, 100, 2000, 50, 300, 100]
BEGINNINGS = [0, 0.1, 0.2, 2.2, 2.25, 2.55]


def written(path, codec):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*codec), 10, (32, 32))
    for frame in FRAMES:
        writer.write(frame)
    writer.release()
    return path


def uneven_mp4(path):
    """An even one with another table of durations. Its index comes last, so the frames stay where they are."""
    data = bytearray(written(path, "mp4v").read_bytes())
    (ticks_a_second,) = struct.unpack_from(">I", data, data.rindex(b"mdhd") + 16)
    table = b"".join(struct.pack(">II", 1, duration * ticks_a_second // 1000) for duration in MILLISECONDS)
    start = data.rindex(b"stts") + 8
    data[start : start + 12] = struct.pack(">I", len(MILLISECONDS)) + table
    for box in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stts"):
        place = data.rindex(box) - 4
        struct.pack_into(">I", data, place, struct.unpack_from(">I", data, place)[0] + len(table) - 8)
    path.write_bytes(data.replace(b"edts", b"free"))
    return path


def times(video, only=None):
    return video.seconds([videos.frame_name(number) for number, _ in videos.frames(video, only)])


def test_a_video_whose_rate_varies(tmp_path):
    path = uneven_mp4(tmp_path / "line.mp4")
    assert times(videos.video(path)) == pytest.approx(BEGINNINGS)
    assert times(videos.video(path), {3}) == pytest.approx([2.2])


@pytest.mark.parametrize(("name", "codec"), [("line.avi", "MJPG"), ("line.mp4", "mp4v"), ("line.mkv", "FFV1")])
def test_an_even_video(name, codec, tmp_path):
    assert times(videos.video(written(tmp_path / name, codec))) == [0, 0.1, 0.2, 0.3, 0.4, 0.5]


@pytest.mark.parametrize("name", ["line.gif", "line.png", "line.webp"])
def test_an_animation_whose_rate_varies(name, tmp_path):
    first, *others = map(Image.fromarray, FRAMES)
    first.save(tmp_path / name, save_all=True, append_images=others, duration=MILLISECONDS)
    assert times(videos.animation(tmp_path / name)) == pytest.approx(BEGINNINGS)
    assert times(videos.animation(tmp_path / name), {3}) == pytest.approx([2.2])


def test_a_length_that_was_worked_out_from_the_rate_raises_no_alarm(tmp_path):
    video = replace(videos.video(uneven_mp4(tmp_path / "line.mp4")), rate=10, length=26)
    images = ImageSet([], Account(), video=video)
    images.visit(lambda _sample, _pixels: 0, "Reading")
    (note,) = images.account.notes
    assert "Its rate varies" in note.text and not note.warning


def test_the_table_of_verdicts_has_the_stamps(tmp_path):
    model = networks.spot_finder(tmp_path / "m.onnx")
    result = flawlens.audit(model, uneven_mp4(tmp_path / "line.mp4"), classes="OK,NOK", mean=0, std=1, resize="stretch")
    assert result.images["seconds"].to_list() == pytest.approx(BEGINNINGS)
