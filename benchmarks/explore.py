"""`explore`: its topics' speed beside their peers, the paper's examples, its false hypotheses and its power."""

import argparse
import time
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import polars as pl

import flawlens
from benchmarks import studies
from benchmarks.timing import timed
from flawlens.exploration import gibbs, topics
from flawlens.features import texture
from flawlens.simulation import weld_sections


def windows(data):
    return {path.name: cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in sorted(data.glob("pipeline/images/*"))}


def topic_speed(data, _):
    """Five topics on one thread, with the same priors. Perplexity is by one formula from each tool's own estimates."""
    import tomotopy
    from sklearn.decomposition import LatentDirichletAllocation
    from threadpoolctl import threadpool_limits

    def ours(counts):
        return topics.fit(counts, 5)

    def sampler(counts):
        return gibbs.fit(counts, 5)

    def learn(counts):
        model = LatentDirichletAllocation(
            5, doc_topic_prior=topics.ALPHA, topic_word_prior=topics.BETA, random_state=0
        ).fit(counts)
        return lambda: topics.TopicModel.of(model.components_, model.transform(counts))

    def tomo(counts):
        model = tomotopy.LDAModel(k=5, alpha=topics.ALPHA, eta=topics.BETA, seed=0)
        words = np.arange(counts.shape[1]).astype(str).astype(object)
        for row in counts:
            model.add_doc(np.repeat(words, row).tolist())
        model.train(200, workers=1)

        def estimates():
            pictures = np.full((5, counts.shape[1]), 1e-12)
            pictures[:, list(map(int, model.used_vocabs))] = [model.get_topic_word_dist(at) for at in range(5)]
            return topics.TopicModel.of(pictures, np.array([document.get_topic_dist() for document in model.docs]))

        return estimates

    pipeline = [cv2.resize(pixels, (20, 10), interpolation=cv2.INTER_AREA) for pixels in windows(data).values()]
    sets = {"pipeline": pipeline[:400], "welds": list(weld_sections.generate(400, size=(20, 10))[0].values())}
    tools = {"flawlens": ours, "its Gibbs sampler": sampler, "scikit-learn": learn, "tomotopy, 200 sweeps": tomo}
    gibbs.fit(np.ones((2, 2)), 2)
    print("| 200 images of 20 x 10 | Tool | Seconds | Times ours | Perplexity | Of others |\n|---|---|---|---|---|---|")
    for name, images in sets.items():
        counts, others = (np.array(images).reshape(-1, 200)[half::2].astype(np.int64) for half in (0, 1))
        with threadpool_limits(1):
            own = timed(lambda: ours(counts), 9)  # noqa: B023
            for tool, fit in tools.items():
                start = time.perf_counter()
                model = fit(counts)
                seconds = own if fit is ours else time.perf_counter() - start
                model = model() if callable(model) else model
                both = model.perplexity(counts), topics.fold_in(others, model.pictures).perplexity(others)
                print(f"| {name} | {tool} | {seconds:.3f} | {seconds / own:.0f} | {both[0]:.3f} | {both[1]:.3f} |")


def examples(data, runs):
    import pywt
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    drawings = {f"{shape}.png": weld_sections.section(shape, (160, 80)) for shape in weld_sections.SHAPES}
    for welds, number in ((100, None), (20, None), (20, 5)):
        sets = (weld_sections.generate(welds, seed)[0] for seed in range(runs // 5))
        found = [
            [one.name for one in flawlens.explore(images, topics=number, references=drawings).topics] for images in sets
        ]
        named = sum(sorted(map(str, names)) == sorted(weld_sections.SHAPES) for names in found)
        print(f"{welds} welds, --topics {number}: the five shapes in {named} of {len(found)}", end=" sets, ")
        print(f"and in order in {found.count(list(weld_sections.SHAPES))}")

    images = windows(data)
    table = flawlens.explore(images).images
    norms, marked = table.select(texture.HAAR).to_numpy(), ~table["image"].str.starts_with("z").to_numpy()
    theirs = [[np.linalg.norm(one) for one in pywt.dwt2(images[name] * 1.0, "haar")[1]] for name in table["image"]]
    print(
        f"Pipeline: the norms differ from PyWavelets' by at most {np.abs(norms / theirs - 1).max():.1e} of their size"
    )
    for name in [*texture.NAMES, "topic_misfit"]:
        print(f"  AUC of {name} for a marked window: {roc_auc_score(marked, table[name].fill_null(0)):.3f}")
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    forest = RandomForestClassifier(200, min_samples_leaf=5, random_state=0)
    scores = cross_val_predict(forest, norms, marked, cv=folds, method="predict_proba")[:, 1]
    print(f"  AUC of a forest on the three norms, in 5 folds: {roc_auc_score(marked, scores):.3f}")


def false_hypotheses(_, runs):
    def images(seed, things, shots):
        pixels, metadata = studies.pictures(seed, things, shots)
        return flawlens.explore(pixels, metadata=metadata)

    kinds = {
        f"{rows} rows, {noise}": lambda seed, rows=rows, noise=noise: flawlens.explore(studies.table(seed, rows, noise))
        for noise in studies.NOISES
        for rows in (48, 400)
    } | {
        "60 parts, 1 to 6 readings each": lambda seed: flawlens.explore(studies.table(seed, 60, repeats=True)),
        "a gauge's 80 parts": lambda seed: flawlens.explore(studies.gauged(seed, planted=False)),
        "100 images": lambda seed: images(seed, 100, 1),
        "40 things shot 4 times, not named": lambda seed: images(seed, 40, 4),
    }
    print(
        f"| No structure ({runs} runs each) | Any hypothesis | A stratum or a correlation | Kinds |\n|---|---|---|---|"
    )
    for title, run in kinds.items():
        found = [{one.kind for one in run(seed).hypotheses} for seed in range(runs)]
        blamed = np.mean([bool(one & {"stratum", "spread", "correlation"}) for one in found])
        tally = ", ".join(f"{kind} {times}" for kind, times in Counter(k for one in found for k in one).most_common())
        print(f"| {title} | {np.mean(list(map(bool, found))):.1%} | {blamed:.1%} | {tally} |", flush=True)


def power(_, runs):
    def planted(kind, size, rows):
        place = pl.int_range(rows)
        return (
            size
            * {
                "stratum": (pl.col("machine") == "A").cast(float),
                "lot": (pl.col("lot") == "L2").cast(float),
                "shift": (place >= 0.6 * rows).cast(float),
                "trend": place / rows,
                "cycle": (place * 2 * np.pi / 7.3).sin() / 2,
                "correlation": pl.col("width"),
                "outlier": (place == 17).cast(float),
            }[kind]
        )

    sizes = {"stratum": (1, 2), "lot": (1, 3), "shift": (1, 2), "trend": (2, 4), "cycle": (1, 3)}
    sizes |= {"correlation": (0.3, 1), "outlier": (10, 24)}
    print("| Planted, in standard deviations | Found (and so called), 48 rows | 120 | 400 |\n|---|---|---|---|")
    for kind, size in ((name, one) for name in sizes for one in sizes[name]):
        shares = []
        for rows in (48, 120, 400):
            change = pl.col("length") + planted(kind, size, rows)
            found = (flawlens.explore(studies.table(seed, rows).with_columns(change)) for seed in range(runs // 5))
            kinds = [[h.kind for h in one.hypotheses if "length" in h.variables] for one in found]
            called = np.mean([kind.replace("lot", "stratum") in one for one in kinds])
            shares.append(f"{np.mean(list(map(bool, kinds))):.0%} ({called:.0%})")
        print(f"| {kind} of {size} | {' | '.join(shares)} |", flush=True)
    wanted = {("camera_failure", "camera"), ("location", "process"), ("trend", "process")}
    found = [
        {(h.kind, h.cause) for h in flawlens.explore(studies.gauged(seed)).hypotheses} for seed in range(runs // 2)
    ]
    print(f"\nA gauge's table with three faults: all three in {sum(wanted <= one for one in found)} of {len(found)}")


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
