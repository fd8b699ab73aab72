"""Steps that change values but move no pixel. Each takes and returns 8-bit pixels, grey or BGR."""

from collections.abc import Callable

import cv2
import numpy as np

from flawlens.imaging import decoding
from flawlens.runtime.arrays import Array

_SHADING = 0.03  # cycles per pixel: slower waves are the picture itself, and never noise


def _on_lightness(pixels: Array, change: Callable[[Array], Array]) -> Array:
    if pixels.ndim == 2:
        return change(pixels)
    if not decoding.has_colour(pixels):  # the way through Lab would give it some
        return cv2.cvtColor(change(grey(pixels)), cv2.COLOR_GRAY2BGR)
    lightness, *colour = cv2.split(cv2.cvtColor(pixels, cv2.COLOR_BGR2LAB))
    return cv2.cvtColor(cv2.merge([change(lightness), *colour]), cv2.COLOR_LAB2BGR)


def _bytes(values: Array) -> Array:
    return np.asarray(np.rint(values).clip(0, 255).astype(np.uint8))


def grey(pixels: Array) -> Array:
    """Drop the colour."""
    return decoding.grey(pixels)


def normalise_colour(pixels: Array) -> Array:
    """Scale the channels to one mean, which removes a colour cast."""
    means = np.maximum(pixels.mean(axis=(0, 1), dtype=np.float64), 1)
    return _bytes(pixels * np.float32(means.mean() / means))


def level(pixels: Array, mean: float = 128) -> Array:
    """Scale every image to one mean brightness."""
    return cv2.convertScaleAbs(pixels, alpha=mean / max(cv2.mean(grey(pixels))[0], 1))


def stretch(pixels: Array, clip: float = 0.5) -> Array:
    """Stretch the contrast linearly, giving up `clip` percent of the pixels at each end."""
    low, high = np.percentile(pixels, [clip, 100 - clip])
    if high <= low:
        return pixels
    return cv2.LUT(pixels, _bytes((np.arange(256) - low) * 255 / (high - low)))


def equalise(pixels: Array) -> Array:
    """Equalise the histogram of the lightness."""
    return _on_lightness(pixels, cv2.equalizeHist)


def clahe(pixels: Array, clip: float = 2, tiles: int = 8) -> Array:
    """Equalise locally, with a limit on the gain."""
    return _on_lightness(pixels, cv2.createCLAHE(clip, (tiles, tiles)).apply)


def sharpen(pixels: Array, amount: float = 1, sigma: float = 1.5) -> Array:
    """Unsharp masking."""
    return cv2.addWeighted(pixels, 1 + amount, blur(pixels, sigma), -amount, 0)


def enhance(pixels: Array) -> Array:
    """Normalise the colour, equalise locally and sharpen."""
    return sharpen(clahe(normalise_colour(pixels)), 0.5)


def blur(pixels: Array, sigma: float = 1) -> Array:
    """Gaussian smoothing."""
    return cv2.GaussianBlur(pixels, (0, 0), sigma)


def median(pixels: Array, size: int = 3) -> Array:
    """Remove specks and dead pixels. `size` is odd."""
    return cv2.medianBlur(pixels, size)


def denoise(pixels: Array, strength: float = 8) -> Array:
    """Non-local means, which smooths noise and keeps edges."""
    return cv2.fastNlMeansDenoising(pixels, h=strength)


def _filtered(pixels: Array, gain: Callable[[Array, Array], Array]) -> Array:
    """Multiply each channel's spectrum by a gain, which is given the spectrum and its frequencies."""
    frequency = np.hypot(np.fft.fftfreq(pixels.shape[0])[:, None], np.fft.fftfreq(pixels.shape[1]))
    spectra = (np.fft.fft2(channel.astype(np.float32)) for channel in cv2.split(pixels))
    return cv2.merge([_bytes(np.fft.ifft2(spectrum * gain(spectrum, frequency)).real) for spectrum in spectra])


def deblur(pixels: Array, sigma: float = 1.5, noise: float = 0.01) -> Array:
    """Wiener's inverse of a Gaussian blur. More `noise` is gentler."""

    def gain(_: Array, frequency: Array) -> Array:
        passed = np.exp(-2 * (np.pi * sigma * frequency) ** 2)
        return np.asarray((1 + noise) * passed / (passed**2 + noise))

    edge = int(8 * sigma) + 1  # mirrored, or the opposite border would ring through
    padded = cv2.copyMakeBorder(pixels, edge, edge, edge, edge, cv2.BORDER_REFLECT)
    return _filtered(padded, gain)[edge:-edge, edge:-edge]


def notch(pixels: Array, peak: float = 6) -> Array:
    """Remove periodic noise: the frequencies that stand `peak` times above those around them."""

    def gain(spectrum: Array, frequency: Array) -> Array:
        strength = np.fft.fftshift(np.abs(spectrum)).astype(np.float32) + 1e-3
        around = np.exp(cv2.blur(np.log(strength), (15, 15)))
        spikes = (strength > peak * around) & (np.fft.fftshift(frequency) > _SHADING)
        return np.fft.ifftshift(np.where(spikes, around / strength, 1))

    return _filtered(pixels, gain)


def _morphology(operation: int, summary: str) -> Callable[..., Array]:
    def step(pixels: Array, size: int = 3) -> Array:
        return cv2.morphologyEx(pixels, operation, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (size, size)))

    step.__doc__ = summary
    return step


def threshold(pixels: Array, level: int = 0) -> Array:
    """Black and white at a grey level; at 0, Otsu's."""
    method = cv2.THRESH_BINARY if level else cv2.THRESH_OTSU
    _, black_and_white = cv2.threshold(grey(pixels), level, 255, method)
    return black_and_white


def adaptive(pixels: Array, size: int = 31, offset: float = 5) -> Array:
    """Black and white against the local mean. `size` is odd."""
    return cv2.adaptiveThreshold(grey(pixels), 255, cv2.ADAPTIVE_THRESH_GAUSSIAN_C, cv2.THRESH_BINARY, size, offset)


def edges(pixels: Array, low: float = 50, high: float = 150) -> Array:
    """Canny's edges."""
    return cv2.Canny(grey(pixels), low, high)


def sobel(pixels: Array) -> Array:
    """The strength of the gradient."""
    levels = grey(pixels)
    down = cv2.Sobel(levels, cv2.CV_32F, 0, 1)
    across = cv2.Sobel(levels, cv2.CV_32F, 1, 0)
    return _bytes(cv2.magnitude(down, across) / 4)  # so that a step from black to white gives 255


_PLAIN: list[Callable[..., Array]] = [
    grey,
    normalise_colour,
    level,
    enhance,
    stretch,
    equalise,
    clahe,
    sharpen,
    blur,
    median,
    denoise,
    deblur,
    notch,
    threshold,
    adaptive,
    edges,
    sobel,
]
FILTERS = {step.__name__: step for step in _PLAIN} | {
    "erode": _morphology(cv2.MORPH_ERODE, "Shrink what is bright."),
    "dilate": _morphology(cv2.MORPH_DILATE, "Grow what is bright."),
    "open": _morphology(cv2.MORPH_OPEN, "Remove small bright spots."),
    "close": _morphology(cv2.MORPH_CLOSE, "Fill small dark spots."),
}
