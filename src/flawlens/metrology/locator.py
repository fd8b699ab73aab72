"""Finding a part wherever it lies and however it is turned, by the edges of its reference.

Each pair of a reference point and an image point votes for the turn and place that would lay one on the other. The
best place for each turn is refined by iterated closest points, and the pose that explains most of the edges wins.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from flawlens.metrology import edge_points
from flawlens.metrology.edge_points import EdgePoints
from flawlens.metrology.geometry import Box, NoReadingError, Pose, crop
from flawlens.runtime.arrays import Array
from flawlens.runtime.jit import kernel
from flawlens.tables.statuses import ReadingStatus

_REDUCED_SIDE = 150  # pixels, at least, of the part
_STRONG = 0.55  # of the highest steps: the others are texture
_FEWEST_POINTS = 40
_VOTERS = 48  # of the reference's points
_MOST_IMAGE_POINTS = 6000
_TURNS = 60
_CELL = 8  # reduced pixels, of the votes
_CONTENDER = 0.4  # of the most votes
_TOLERANCE = 4.0  # reduced pixels, by which a part's edge may lie off the reference's
_FACING = 0.85  # the cosine of about 30 degrees
_LEAST_MATCH = 0.7
_TIE = 0.002  # of the match: what a half turn or a mirror image costs, so that a symmetric part is read as it lies
_SYMMETRIC = 0.98


class _Match(NamedTuple):
    score: float  #: the share of the reference's edges that the image has too, less for those that lie off
    turn: float
    mirrored: bool
    x: float  #: of the reference's middle
    y: float


@dataclass(frozen=True, kw_only=True)
class Locator:
    """A part's edges in a reduced image, about their middle."""

    places: Array
    normals: Array
    middle: Array
    scale: int

    @classmethod
    def taught(cls, levels: Array, box: Box | None) -> "Locator":
        """From the strong edges in a box, or in the whole image."""
        left, top, width, height = box = box or (0, 0, levels.shape[1], levels.shape[0])
        patch = crop(levels, box)
        scale = edge_points.scale_for(max(width, height), _REDUCED_SIDE)
        extent = np.ptp(np.quantile(_strong_points(patch, scale).places, [0.02, 0.98], axis=0), axis=0).max()
        scale = edge_points.scale_for(max(extent, 1) * scale, _REDUCED_SIDE)
        points = _strong_points(patch, scale)
        middle = points.places.mean(axis=0)
        mixed = np.random.default_rng(0).permutation(len(points))  # so that the first few stand for all
        return cls(
            places=points.places[mixed] - middle,
            normals=points.normals[mixed],
            middle=middle + np.divide((left, top), scale),
            scale=scale,
        )

    def find(self, levels: Array) -> Pose:
        points = self._points(levels)
        matches = self._matches(points)
        if not matches or matches[0].score < _LEAST_MATCH:
            raise NoReadingError(ReadingStatus.NOT_FOUND)
        pose = self._pose(matches[0])
        others = points.where(~self._covers(pose, points))
        if len(others) > _LEAST_MATCH * len(self.places) / 2:
            rivals = self._matches(others)
            if rivals and rivals[0].score >= _LEAST_MATCH:
                raise NoReadingError(ReadingStatus.SEVERAL_PARTS)
        return pose

    def is_symmetric(self, reference: Array) -> bool:
        """Whether the part looks the same in another pose."""
        alike = [match for match in self._matches(self._points(reference)) if match.score >= _SYMMETRIC]
        return any(match.mirrored or math.cos(match.turn) < _FACING for match in alike)

    def _points(self, levels: Array) -> EdgePoints:
        points = edge_points.find(levels, self.scale)
        return points.where(np.argsort(-points.step_heights(), kind="stable")[:_MOST_IMAGE_POINTS])

    def _matches(self, points: EdgePoints) -> list[_Match]:
        """The best first."""
        if len(points) < _FEWEST_POINTS:
            return []
        nearest = _nearest_points(points)
        height, width = points.shape
        matches = []
        for mirrored in (False, True):
            places = self.places * (-1 if mirrored else 1, 1)
            normals = self.normals * (-1 if mirrored else 1, 1)
            votes = np.zeros((_TURNS, height // _CELL + 1, width // _CELL + 1), np.int32)
            _vote(places[:_VOTERS], normals[:_VOTERS], points.places, points.normals, votes)
            cells = votes.reshape(_TURNS, -1)
            most = cells.max(axis=1)
            for turn in np.flatnonzero(most >= _CONTENDER * most.max()):
                row, column = divmod(int(cells[turn].argmax()), votes.shape[2])
                pose = np.array([2 * math.pi * turn / _TURNS, (column + 0.5) * _CELL, (row + 0.5) * _CELL])
                score = _refine(places, normals, points.places, points.normals, nearest, pose)
                angle, x, y = pose.tolist()
                matches.append(_Match(score, angle, mirrored, x, y))
        return sorted(matches, key=lambda match: _TIE * (match.mirrored - math.cos(match.turn) / 2) - match.score)

    def _pose(self, match: _Match) -> Pose:
        cosine = math.cos(match.turn)
        sine = math.sin(match.turn)
        linear = np.array([[cosine, -sine], [sine, cosine]]) * (-1 if match.mirrored else 1, 1)
        return Pose(linear, self.scale * ((match.x, match.y) - linear @ self.middle))

    def _covers(self, pose: Pose, points: EdgePoints) -> Array:
        """Which of an image's points lie on the part's edges."""
        placed = pose.place((self.places + self.middle) * self.scale) / self.scale
        columns, rows = np.clip(placed, 0, np.subtract(points.shape[::-1], 1)).astype(int).T
        edges = np.zeros(points.shape, np.uint8)
        edges[rows, columns] = 1
        side = 2 * int(_TOLERANCE) + 1
        columns, rows = points.places.astype(int).T
        return np.asarray(cv2.dilate(edges, np.ones((side, side), np.uint8))[rows, columns] > 0)


def _strong_points(levels: Array, scale: int) -> EdgePoints:
    points = edge_points.find(levels, scale)
    if len(points) >= _FEWEST_POINTS:
        heights = points.step_heights()
        points = points.where(heights > _STRONG * np.sort(heights)[-_FEWEST_POINTS])
    if len(points) < _FEWEST_POINTS:
        raise NoReadingError(ReadingStatus.PLAIN_TEMPLATE)
    return points


def _nearest_points(points: EdgePoints) -> Array:
    """For each pixel, the number of the nearest point."""
    columns, rows = points.places.astype(int).T
    empty = np.ones(points.shape, np.uint8)
    empty[rows, columns] = 0
    labels: Array = cv2.distanceTransformWithLabels(empty, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)[1]
    numbers = np.zeros(labels.max() + 1, np.int32)
    numbers[labels[rows, columns]] = np.arange(len(points))
    return np.asarray(numbers[labels])


@kernel
def _vote(places: Array, normals: Array, image_places: Array, image_normals: Array, votes: Array) -> None:
    turns, height, width = votes.shape
    angles = np.empty(len(image_places))
    for point in range(len(angles)):
        angles[point] = math.atan2(image_normals[point, 1], image_normals[point, 0])
    for own in range(len(places)):
        own_angle = math.atan2(normals[own, 1], normals[own, 0])
        along = places[own, 0] * normals[own, 0] + places[own, 1] * normals[own, 1]
        beside = places[own, 1] * normals[own, 0] - places[own, 0] * normals[own, 1]
        for point in range(len(angles)):
            x = (image_places[point, 0] - along * image_normals[point, 0] + beside * image_normals[point, 1]) / _CELL
            y = (image_places[point, 1] - along * image_normals[point, 1] - beside * image_normals[point, 0]) / _CELL
            if 0 <= x < width and 0 <= y < height:
                turn = int(((angles[point] - own_angle) / (2 * math.pi) + 1) * turns + 0.5) % turns
                votes[turn, int(y), int(x)] += 1


@kernel
def _refine(
    places: Array, normals: Array, image_places: Array, image_normals: Array, nearest: Array, pose: Array
) -> float:
    """Move a `pose` of turn, x and y until the points lie on the image's edges, and give its score."""
    height, width = nearest.shape
    score = 0.0
    for round_ in range(14):
        is_last = round_ == 13
        count = len(places) if round_ >= 11 else min(len(places), 128)
        tolerance = max(_TOLERANCE, 3 * _TOLERANCE - round_)
        cosine = math.cos(pose[0])
        sine = math.sin(pose[0])
        pull_turn = pull_x = pull_y = 0.0
        tt = xx = yy = 1.0  # these hold what the edges leave free, such as the turn of a disc
        tx = ty = xy = score = 0.0
        for own in range(count):
            arm_x = cosine * places[own, 0] - sine * places[own, 1]
            arm_y = sine * places[own, 0] + cosine * places[own, 1]
            x = pose[1] + arm_x
            y = pose[2] + arm_y
            if not (0 <= x < width and 0 <= y < height):
                continue
            point = nearest[int(y), int(x)]
            normal_x = cosine * normals[own, 0] - sine * normals[own, 1]
            normal_y = sine * normals[own, 0] + cosine * normals[own, 1]
            dx = image_places[point, 0] - x
            dy = image_places[point, 1] - y
            facing = normal_x * image_normals[point, 0] + normal_y * image_normals[point, 1]
            if facing < _FACING or dx * dx + dy * dy > tolerance**2:
                continue
            off = dx * image_normals[point, 0] + dy * image_normals[point, 1]
            weight = 1 - (off / tolerance) ** 2
            score += weight / count
            lever = arm_x * normal_y - arm_y * normal_x
            pull_turn += weight * off * lever
            pull_x += weight * off * normal_x
            pull_y += weight * off * normal_y
            tt += weight * lever * lever + 1
            tx += weight * lever * normal_x
            ty += weight * lever * normal_y
            xx += weight * normal_x * normal_x
            xy += weight * normal_x * normal_y
            yy += weight * normal_y * normal_y
        if is_last or (round_ == 10 and score < _LEAST_MATCH / 2):
            break
        turn = move_x = move_y = 0.0
        for _ in range(8):  # Gauss and Seidel, on the normal equations
            turn = (pull_turn - tx * move_x - ty * move_y) / tt
            move_x = (pull_x - tx * turn - xy * move_y) / xx
            move_y = (pull_y - ty * turn - xy * move_x) / yy
        pose[0] += turn
        pose[1] += move_x
        pose[2] += move_y
    return score
