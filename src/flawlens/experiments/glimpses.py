"""A look at some of the images, which decides what is worth trying on them."""

from typing import NamedTuple

import cv2

from flawlens.experiments.subject import Case, Subject
from flawlens.imaging import decoding
from flawlens.runtime.arrays import Array

_MOST_IMAGES = 40


class Glimpse(NamedTuple):
    size: tuple[int, int]
    brightness: float
    colour: bool


def take(subject: Subject) -> list[Glimpse]:
    return subject.revisit(_glimpse, subject.cases[:_MOST_IMAGES])


def _glimpse(_: Case, pixels: Array) -> Glimpse:
    return Glimpse(
        size=(pixels.shape[1], pixels.shape[0]),
        brightness=cv2.mean(decoding.grey(pixels))[0],
        colour=decoding.has_colour(pixels),
    )
