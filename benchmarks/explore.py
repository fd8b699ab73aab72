"""`explore`: its topics' speed beside their peers, the paper's examples, its false hypotheses and its power."""

import argparse
import time
from collections import Counter
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import polars as pl

import flawlens
from benchmarks import studies
from benchmarks.timing import timed
from flawlens.exploration import gibbs, topics
from flawlens.exploration.expectation import ALPHA, BETA, normalised
from flawlens.features import texture
from flawlens.simulation import weld_sections


def windows(data):
    return {path.name: cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in sorted(data.glob("pipeline/images/*"))}


TOPICS = 5


# Each tool fits, and returns what gives its model. That second step is not timed.
def by_flawlens(counts, fit=topics.fit):
    model = fit(counts, TOPICS)
    return lambda: model


def by_scikit_learn(counts):
    from sklearn.decomposition import LatentDirichletAllocation

    model = LatentDirichletAllocation(TOPICS, doc_topic_prior=ALPHA, topic_word_prior=BETA, random_state=0).fit(counts)
    return lambda: topics.TopicModel.of(model.components_, model.transform(counts))


def by_tomotopy(counts):
    import tomotopy

    model = tomotopy.LDAModel(k=TOPICS, alpha=ALPHA, eta=BETA, seed=0)
    words = np.arange(counts.shape[1]).astype(str).astype(object)
    for row in counts:
        model.add_doc(np.repeat(words, row).tolist())
    model.train(200, workers=1)

    def estimates():
        pictures = np.full((TOPICS, counts.shape[1]), 1e-12)
        pictures[:, list(map(int, model.used_vocabs))] = [model.get_topic_word_dist(topic) for topic in range(TOPICS)]
        return topics.TopicModel.of(pictures, np.array([document.get_topic_dist() for document in model.docs]))

    return estimates


TOOLS = {
    "flawlens": by_flawlens,
    "its Gibbs sampler": partial(by_flawlens, fit=gibbs.fit),
    "scikit-learn": by_scikit_learn,
    "tomotopy, 200 sweeps": by_tomotopy,
}


def topic_speed(data, _):
    """Five topics on one thread, with the same priors. Perplexity is by one formula from each tool's own estimates."""
    from threadpoolctl import threadpool_limits

    pipeline = [cv2.resize(pixels, (20, 10), interpolation=cv2.INTER_AREA) for pixels in windows(data).values()]
    welds, _ = weld_sections.generate(400, size=(20, 10))
    for fit in TOOLS.values():  # imports and compilation are not timed
        fit(np.ones((TOPICS, TOPICS), dtype=int))
    print("| 200 images of 20 x 10 | Tool | Seconds | Times ours | Perplexity | Of others |\n|---|---|---|---|---|---|")
    for name, images in {"pipeline": pipeline[:400], "welds": list(welds.values())}.items():
        counts = np.array(images).reshape(-1, 200).astype(np.int64)
        with threadpool_limits(1):
            compare_tools(name, fitted=counts[::2], others=counts[1::2])


def fold_in(counts, pictures):
    """The shares of given topics in other images."""
    return topics.TopicModel(pictures, normalised(topics.tokens_of(counts, pictures.astype(np.float32))))


def compare_tools(name, fitted, others):
    ours = timed(partial(by_flawlens, fitted), 9)
    for tool, fit in TOOLS.items():
        start = time.perf_counter()
        estimates = fit(fitted)
        seconds = ours if fit is by_flawlens else time.perf_counter() - start
        model = estimates()
        of_others = fold_in(others, model.pictures).perplexity(others)
        perplexities = f"{model.perplexity(fitted):.3f} | {of_others:.3f}"
        print(f"| {name} | {tool} | {seconds:.3f} | {seconds / ours:.0f} | {perplexities} |")


def examples(data, runs):
    weld_shapes(runs // 5)
    pipeline_norms(data)


def weld_shapes(runs):
    shapes = list(weld_sections.SHAPES)
    drawings = {f"{shape}.png": weld_sections.section(shape, (160, 80)) for shape in shapes}
    for welds, number in ((100, None), (20, None), (20, 5)):
        found = []
        for seed in range(runs):
            images, _ = weld_sections.generate(welds, seed)
            result = flawlens.explore(images, topics=number, references=drawings)
            found.append([topic.name for topic in result.topics])
        named = sum(Counter(names) == Counter(shapes) for names in found)
        print(f"{welds} welds, --topics {number}: the five shapes in {named} of {runs}", end=" sets, ")
        print(f"and in order in {found.count(shapes)}")


def pipeline_norms(data):
    import pywt
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    images = windows(data)
    table = flawlens.explore(images).images
    norms = table.select(texture.HAAR).to_numpy()
    marked = ~table["image"].str.starts_with("z").to_numpy()
    theirs = []
    for name in table["image"]:
        _, details = pywt.dwt2(images[name].astype(float), "haar")
        theirs.append([np.linalg.norm(detail) for detail in details])
    error = np.abs(norms / theirs - 1).max()
    print(f"Pipeline: the norms differ from PyWavelets' by at most {error:.1e} of their size")
    for name in [*texture.NAMES, "topic_misfit"]:
        print(f"  AUC of {name} for a marked window: {roc_auc_score(marked, table[name].fill_null(0)):.3f}")
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    forest = RandomForestClassifier(200, min_samples_leaf=5, random_state=0)
    scores = cross_val_predict(forest, norms, marked, cv=folds, method="predict_proba")[:, 1]
    print(f"  AUC of a forest on the three norms, in 5 folds: {roc_auc_score(marked, scores):.3f}")


def explore_table(seed, **options):
    return flawlens.explore(studies.table(seed, **options))


def explore_images(seed, **options):
    images, metadata = studies.pictures(seed, **options)
    return flawlens.explore(images, metadata=metadata)


def false_hypotheses(_, runs):
    cases = {
        f"{rows} rows, {noise}": partial(explore_table, rows=rows, noise=noise)
        for noise in studies.NOISES
        for rows in (48, 400)
    }
    cases |= {
        "60 parts, 1 to 6 readings each": partial(explore_table, rows=60, repeats=True),
        "the same, with no column of parts": lambda seed: flawlens.explore(
            studies.table(seed, 60, repeats=True).drop("part")
        ),
        "a gauge's 80 parts": lambda seed: flawlens.explore(studies.gauged(seed, planted=False)),
        "100 images": partial(explore_images, things=100, shots=1),
        "40 things shot 4 times, not named": partial(explore_images, things=40, shots=4),
    }
    print(f"| No structure ({runs} runs each) | Any hypothesis | A stratum or a correlation | Kinds |")
    print("|---|---|---|---|")
    for title, explore in cases.items():
        found = [{one.kind for one in explore(seed).hypotheses if one.kind != "wander"} for seed in range(runs)]
        with_any = np.mean([bool(kinds) for kinds in found])
        blamed = np.mean([bool(kinds & {"stratum", "spread", "correlation"}) for kinds in found])
        tally = Counter(kind for kinds in found for kind in kinds)
        listed = ", ".join(f"{kind} {times}" for kind, times in tally.most_common())
        print(f"| {title} | {with_any:.1%} | {blamed:.1%} | {listed} |", flush=True)


#: Each pattern's sizes, in standard deviations.
PLANTED = {
    "stratum": (1, 2),
    "lot": (1, 3),
    "shift": (1, 2),
    "trend": (2, 4),
    "cycle": (1, 3),
    "correlation": (0.3, 1),
    "outlier": (10, 24),
}


def unit_pattern(pattern, rows):
    place = pl.int_range(rows)
    return {
        "stratum": (pl.col("machine") == "A").cast(float),
        "lot": (pl.col("lot") == "L2").cast(float),
        "shift": (place >= 0.6 * rows).cast(float),
        "trend": place / rows,
        "cycle": (place * 2 * np.pi / 7.3).sin() / 2,
        "correlation": pl.col("width"),
        "outlier": (place == 17).cast(float),
    }[pattern]


def found_share(pattern, size, rows, runs):
    """How often a planted pattern gives a hypothesis, and how often one of its own kind."""
    kind = "stratum" if pattern == "lot" else pattern
    planted = pl.col("length") + size * unit_pattern(pattern, rows)
    found = called = 0
    for seed in range(runs):
        result = flawlens.explore(studies.table(seed, rows).with_columns(planted))
        kinds = [hypothesis.kind for hypothesis in result.hypotheses if "length" in hypothesis.variables]
        found += bool(kinds)
        called += kind in kinds
    return f"{found / runs:.0%} ({called / runs:.0%})"


def power(_, runs):
    print("| Planted, in standard deviations | Found (and so called), 48 rows | 120 | 400 |\n|---|---|---|---|")
    for pattern, sizes in PLANTED.items():
        for size in sizes:
            shares = [found_share(pattern, size, rows, runs // 5) for rows in (48, 120, 400)]
            print(f"| {pattern} of {size} | {' | '.join(shares)} |", flush=True)
    faults = {("camera_failure", "camera"), ("location", "process"), ("trend", "process")}
    with_all = 0
    for seed in range(runs // 2):
        hypotheses = flawlens.explore(studies.gauged(seed)).hypotheses
        with_all += faults <= {(hypothesis.kind, hypothesis.cause) for hypothesis in hypotheses}
    print(f"\nA gauge's table with three faults: all three in {with_all} of {runs // 2}")


def main():
    parts = {part.__name__: part for part in (topic_speed, examples, false_hypotheses, power)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=f"any of {', '.join(parts)}")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--runs", type=int, default=200)
    given = parser.parse_args()
    for name in given.parts:
        parts[name](given.data, given.runs)
        print()


if __name__ == "__main__":
    main()
