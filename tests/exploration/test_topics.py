from itertools import product
from math import lgamma

import cv2
import numpy as np
import pytest
from sklearn.decomposition import LatentDirichletAllocation

from flawlens.exploration import gibbs, topics
from flawlens.exploration.expectation import ALPHA, BETA
from flawlens.simulation import weld_sections


def corpus(seed, number, images=120, tokens=5000):
    """Counts drawn from the model itself, with its topics and shares."""
    rng = np.random.default_rng(seed)
    pictures, shares = rng.dirichlet(np.full(150, 0.3), number), rng.dirichlet(np.full(number, 0.15), images)
    return rng.multinomial(tokens, shares @ pictures), topics.TopicModel.of(pictures, shares)


@pytest.mark.parametrize("fit", [topics.fit, lambda counts, number: gibbs.fit(counts, number, sweeps=150)])
def test_the_models_own_topics_are_recovered(fit):
    counts, true = corpus(1, 3, 60, 1500)
    model = fit(counts, 3)
    match = np.corrcoef(true.pictures, model.pictures)[:3, 3:].argmax(axis=1)
    assert np.abs(model.pictures[match] - true.pictures).sum(axis=1).max() < 0.12
    assert np.abs(model.shares[:, match] - true.shares).mean() < 0.02
    assert (np.diff(model.shares.mean(axis=0)) <= 0).all()
    np.testing.assert_allclose([*model.pictures.sum(axis=1), *model.shares.sum(axis=1)], 1)


def test_the_sampler_draws_from_equation_4():
    """Four tokens have 16 assignments, so the chance that the first image's two share a topic is known exactly."""
    tokens, total, together = [(0, 0), (0, 1), (1, 0), (1, 1)], 0, 0
    for drawn in product(range(2), repeat=4):
        by_image, by_pixel = np.zeros((2, 2, 2))
        for (image, pixel), topic in zip(tokens, drawn, strict=True):
            by_image[image, topic] += 1
            by_pixel[topic, pixel] += 1
        terms = [*(by_image + ALPHA).flat, *(by_pixel + BETA).flat]
        odds = np.exp(sum(map(lgamma, terms)) - sum(map(lgamma, by_pixel.sum(axis=1) + 2 * BETA)))
        total, together = total + odds, together + odds * (drawn[0] == drawn[1])
    seen = [gibbs.fit(np.ones((2, 2)), 2, seed, 150).shares[0].max() > 0.6 for seed in range(500)]
    assert np.mean(seen) == pytest.approx(together / total, abs=0.07)


@pytest.mark.parametrize("number", [1, 2, 4, 7])
def test_held_out_perplexity_finds_the_number(number):
    chosen, perplexities = topics.choose(corpus(number, number)[0])
    assert chosen == number
    assert perplexities[number - 1] <= min(perplexities[:number])


@pytest.mark.parametrize("images", [1, 2, 6, 30, 500])
def test_noise_has_one_topic(images):
    assert topics.choose(np.random.default_rng(images).integers(60, 200, (images, 400)))[0] == 1


def test_perplexity_is_no_worse_than_scikit_learns(data):
    paths = sorted(data.glob("pipeline/images/*"))[:80]
    counts = np.array([cv2.resize(cv2.imread(str(one), 0), (20, 10), interpolation=3).ravel() for one in paths])
    peer = LatentDirichletAllocation(5, doc_topic_prior=ALPHA, topic_word_prior=BETA, random_state=0)
    shares = peer.fit_transform(counts)
    assert topics.fit(counts, 5).perplexity(counts) <= topics.TopicModel.of(peer.components_, shares).perplexity(counts)


def test_a_sample_defines_the_topics_of_a_large_set():
    images, shapes = weld_sections.generate(3200, size=(20, 10))
    model = topics.fit(np.array([one.ravel() for one in images.values()]), 5)
    assert np.mean(np.array(list(weld_sections.SHAPES))[model.shares.argmax(axis=1)] == shapes) > 0.99


def test_identical_images_fit_exactly():
    counts = np.tile(np.arange(40), (9, 1))
    assert topics.choose(counts)[0] == 1
    assert topics.fit(counts, 3).misfit(counts).max() < 1e-3
