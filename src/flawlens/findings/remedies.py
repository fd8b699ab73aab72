"""The advice for each kind of trouble that a characteristic can point to."""

from typing import NamedTuple

from flawlens.features.characteristic import Remedy

AS_A_TRIAL = "as an experiment (change the training images, retrain, compare)"
_IF_IT_HELPS = "if flawlens probe shows that this helps"  # the same change can do a model harm


class Advice(NamedTuple):
    """In each text, {them} is the slice, such as "defects with area up to 80 px"."""

    for_defects: str  #: where real defects fail
    for_false_alarms: str


REMEDIES = {
    Remedy.FAINT: Advice(
        "Try to raise the contrast of {them} at the camera: light at a lower angle or in another colour, or expose "
        "for longer. flawlens probe shows first whether more contrast would recover them.",
        "The detector fires on marks that hardly differ from the surface. Add good images with such texture to "
        "the training set, or require more contrast before a detection counts.",
    ),
    Remedy.SOFT: Advice(
        "Check focus and motion blur first. If {them} really fade into the surface, agree where their edge lies, "
        "and give the model a wider view of each.",
        "Gradual shading is being taken for defects. Even out the lighting, and train on good parts that show it.",
    ),
    Remedy.SMALL: Advice(
        "The model may get too few pixels of {them}. Run it at a higher resolution or on tiles only "
        f"{_IF_IT_HELPS}, since a model can find less at a scale that it did not learn. "
        "If marks this small are within tolerance, take them out of the labels instead.",
        "If real defects this small are within tolerance, drop {them} after detection. "
        "Otherwise train on good parts with dust and specks.",
    ),
    Remedy.LARGE: Advice(
        "Check that {them} fit in the model's view: a tile or receptive field smaller than the defect sees no "
        f"edge. Add a pass at lower resolution {_IF_IT_HELPS}.",
        "Broad areas are being flagged. Look for shadows, glare or a change of finish, and add such good parts "
        "to the training set.",
    ),
    Remedy.THIN: Advice(
        "Downscaling erases {them} first. Light across their direction, label them with one agreed stroke width, "
        f"and raise the resolution {_IF_IT_HELPS}.",
        "Lines that belong to the part, such as edges and machining marks, are being flagged. Mask them out or "
        "train on good parts that show them.",
    ),
    Remedy.RAGGED: Advice(
        "Look at how {them} were labelled: one ragged region and several small ones score very differently. "
        "Agree on a rule, then add examples.",
        "Ragged detections often follow texture. Train on good parts with the same finish.",
    ),
    Remedy.DARK: Advice(
        f"Raise the light or the exposure for {{them}}. Try levelling the images' brightness {AS_A_TRIAL}.",
        "Dark areas and their noise are being flagged. Raise the light, and train on dark images of good parts.",
    ),
    Remedy.BRIGHT: Advice(
        f"Lower the exposure or diffuse the light for {{them}}. Try levelling the images' brightness {AS_A_TRIAL}.",
        "Glare or bright spots are being flagged. Diffuse the light or add a polariser, and train on such good parts.",
    ),
    Remedy.CLIPPED: Advice(
        "The sensor records nothing where pixels clip. Set the exposure so that {them} stay inside its range; "
        "no processing brings the detail back.",
        "Clipped highlights or shadows are being flagged. Set the exposure so that the part stays inside the range.",
    ),
    Remedy.POLARITY: Advice(
        "Count {them} in the training set: a model that saw mostly dark, or mostly bright, defects does not "
        "carry over to the other kind.",
        "Check which harmless marks have this brightness against the surface, and train on good parts with them.",
    ),
    Remedy.BACKGROUND: Advice(
        "The surface around {them} is busy. Use light that flattens the texture, and add labelled defects on "
        "this finish.",
        "Surface texture is being flagged. Add good parts with this finish to the training set.",
    ),
    Remedy.BORDER: Advice(
        "Leave a margin round the part, or overlap the tiles, so that {them} are seen whole. "
        f"Try crops that cut through defects {AS_A_TRIAL}.",
        "The edge of the part or of the frame is being flagged. Restrict detection to the part, or pad the images.",
    ),
    Remedy.POSITION: Advice(
        f"Check light, focus and the lens in that area of the image. Try shifted and flipped copies {AS_A_TRIAL}.",
        "Look for something fixed in that area: a fixture, a reflection, dirt on the lens. Clean it or mask it out.",
    ),
    Remedy.ORIENTATION: Advice(
        "Light from a second direction, since one lamp hides marks that run along it. "
        f"Try rotated copies {AS_A_TRIAL}.",
        "Marks in this direction may be the part's own grain. Train on good parts that show it.",
    ),
    Remedy.CROWDED: Advice(
        "Check the overlap limit of non-maximum suppression and the cap on detections per image, and whether "
        "close defects were labelled as one in some images and as several in others.",
        "False alarms come in bursts. Review those images as wholes, for bad exposure or defects left unlabelled.",
    ),
    Remedy.SHAPE: Advice(
        "Count {them} in the training set, and add real or warped examples if the shape is rare there.",
        "Find which harmless feature of the part has this shape, and train on good parts that show it.",
    ),
    Remedy.COVERAGE: Advice(
        "Count {them} in the training set. If they are rare there, label more of them or oversample them.",
        "Review {them}: label those that are real defects, and train on other good parts like the rest.",
    ),
}
