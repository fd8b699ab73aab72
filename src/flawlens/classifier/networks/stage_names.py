"""The values of --stage: a kind of estimator, which sees the scores alone or the red ratio too."""

NETWORK = "network"  #: no second stage
KINDS = ("linear", "tree", "poly", "xgboost")  #: simplest first

_WITH_HEATMAP = "+heatmap"
NAMES = (*KINDS, *(kind + _WITH_HEATMAP for kind in KINDS))


def kind_of(name: str) -> str:
    return name.removesuffix(_WITH_HEATMAP)


def uses_heatmap(name: str) -> bool:
    return name not in (NETWORK, *KINDS)
