"""How often `calibrate` accepts masters of each span, and how often it then has a slope that is over 10% off."""

import argparse

import numpy as np

import flawlens

SCALE = 0.0353  # mm per pixel
NOISE = 0.3  # pixels
SPANS = (2, 10, 20, 50, 100, 300)  # times the noise


def masters(rng, count, span, repeats=1):
    """Masters that span `span` times a reading's noise. Their certified sizes have a third of that noise."""
    pixels = 670 + span * NOISE * np.linspace(-0.5, 0.5, count)
    certified = SCALE * rng.normal(pixels, NOISE / 3)
    return {"pixels": rng.normal(np.repeat(pixels, repeats), NOISE), "size": np.repeat(certified, repeats)}


def slope_error(table):
    """The true slope over the fitted one, less 1; None for a refusal."""
    try:
        return SCALE / flawlens.calibrate(table, "size").calibration.terms[1].coefficient - 1
    except flawlens.InputError:
        return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    runs = parser.parse_args().runs
    rng = np.random.default_rng(0)
    print(f"| Masters x readings | {' | '.join(f'span {span}' for span in SPANS)} |")
    for count, repeats in ((3, 1), (3, 10), (4, 1), (5, 1), (10, 1), (45, 1)):
        cells = []
        for span in SPANS:
            errors = [slope_error(masters(rng, count, span, repeats)) for _ in range(runs)]
            accepted = np.array([error for error in errors if error is not None])
            cells.append(f"{len(accepted) / runs:.0%} ({np.sum(np.abs(accepted) > 0.1) / runs:.1%})")
        print(f"| {count} x {repeats} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
