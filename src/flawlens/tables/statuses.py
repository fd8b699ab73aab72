"""Why a table of `gauge` has no value for a reading: each status, in words."""

STATUSES = {
    "failed": "returned a black or blank frame, which is a fault of the camera or its light and not of the part",
    "frozen": "repeated its last image, noise and all, so it did not see the part",
    "missing": "has no image",
    "unreadable": "has an image that cannot be decoded",
    "no_edge": "there is no edge in the box",
    "one_edge": "only one of the gap's edges is in the box, so it is closed or lies partly outside",
    "several_edges": "the box holds more edges than one reading can use",
    "ragged_edge": "an edge is too broken or crooked for a straight line",
    "too_narrow": "the gap is too narrow to tell from the lens's blur",
    "too_noisy": "the edges are too faint against the noise for a box of this length",
    "other_feature": "what is in the box runs another way than in the reference, or is bright where that is dark",
    "no_corner": "a panel's end runs along the gap, so the two make no corner",
    "not_found": "the template is not within the search distance",
    "plain_template": "the template shows nothing to follow",
    "outside_image": "a box reaches outside the image",
    "other_size": "the image's size is not the reference's, so its scale may not be either",
    "clipped": "over 5% of the box is pure black or white",
    "outside_calibration": "the pixels lie outside the calibrated range",
    "no_calibration": "flush has a value only through a calibration",
}
