"""A line of parts with boxes for defects, and detectors for it that are sound or broken in one way."""

import json

import numpy as np

CLASSES = ("dent", "crack", "void")
SIDE = 640


class Line:
    """Each bad part has one defect. Voids are rare: one bad part in a hundred has one."""

    def __init__(self, bad=800, good=200, seed=0):
        self.rng = np.random.default_rng(seed)
        self.bad, self.good = bad, good
        self.defects = [
            {"image_id": at, "category_id": 3 if at % 100 == 99 else 1 + at % 2, "bbox": self.box()}
            for at in range(bad)
        ]

    def box(self):
        return [*self.rng.integers(0, 500, 2).tolist(), *self.rng.integers(15, 90, 2).tolist()]

    @property
    def truth(self):
        images = range(self.bad + self.good)
        return {
            "images": [{"id": at, "file_name": f"p{at}.png", "width": SIDE, "height": SIDE} for at in images],
            "categories": [{"id": at, "name": name} for at, name in enumerate(CLASSES, start=1)],
            "annotations": [defect | {"id": at} for at, defect in enumerate(self.defects, start=1)],
        }

    def hits(self, keep=lambda defect: True, low=0.6, high=1.0):
        return [defect | {"score": self.rng.uniform(low, high)} for defect in self.defects if keep(defect)]

    def alarms(self, images, low=0.6, high=1.0):
        """One in the corner of each image, where no defect is."""
        corner = {"category_id": 1, "bbox": [610, 610, 20, 20]}
        return [corner | {"image_id": at, "score": self.rng.uniform(low, high)} for at in images]

    @property
    def good_images(self):
        return range(self.bad, self.bad + self.good)

    def sound(self):
        return self.hits() + self.alarms(self.good_images[::4], 0.05, 0.3)

    def broken(self, how):
        every = range(self.bad + self.good)
        return {
            "blind": list,
            "half blind": lambda: self.hits(lambda defect: defect["image_id"] % 4 < 2),
            "rejecting everything": lambda: self.hits() + self.alarms(every, 0.99, 1),
            "lucky": lambda: self.hits(lambda defect: defect["image_id"] % 4 < 2) + self.alarms(range(self.bad)),
            "blind to one class": lambda: self.hits(lambda defect: defect["category_id"] != 3),
            "worse on good parts": lambda: self.hits() + self.alarms(self.good_images[::2]),
        }[how]()

    def files(self, folder, **predictions):
        """The arguments that name the truth and each of these predictions."""
        arguments = ["--no-images"]
        for name, content in {"truth": self.truth, **predictions}.items():
            (folder / f"{name}.json").write_text(json.dumps(content))
            arguments += [f"--{name}", folder / f"{name}.json"]
        return arguments


BROKEN = ("blind", "half blind", "rejecting everything", "lucky", "blind to one class", "worse on good parts")
