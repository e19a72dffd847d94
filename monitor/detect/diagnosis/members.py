"""The classifiers whose opinions are fused. Each gives a probability for every label."""

import numpy as np

from monitor.detect.diagnosis.parts import indices, numbers, require, section
from monitor.detect.forest import Forest
from monitor.model import Part

FLOOR = 0.003  # no one opinion can rule a label out


def softmax(scores: np.ndarray) -> np.ndarray:
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def evidence(opinions: np.ndarray) -> np.ndarray:
    return np.log(opinions + FLOOR, dtype=np.float64)


class Trees:
    def __init__(self, part: Part, features: int, labels: int) -> None:
        self.columns = indices(part, "columns", features, None)
        self.forest = Forest(section(part, "forest"), len(self.columns))
        require(self.forest.outputs == labels, "forest")

    def votes(self, features: np.ndarray) -> np.ndarray:
        return self.forest(features.take(self.columns, axis=1))

    def scores(self, features: np.ndarray) -> np.ndarray:
        return evidence(self.votes(features))


class Network:
    """Dense layers with rectifiers between them. With one layer, a linear classifier."""

    def __init__(self, part: Part, features: int, labels: int) -> None:
        self.columns = indices(part, "columns", features, None)
        require(isinstance(part.get("layers"), list) and part["layers"], "layers")
        self.layers = []
        width = len(self.columns)
        for layer in part["layers"]:
            require(isinstance(layer, dict), "layers")
            weights = numbers(layer, "weights", width, None)
            width = weights.shape[1]
            # In float64, so that the size of a block does not show in the rounding.
            self.layers.append((weights.astype(np.float64), numbers(layer, "bias", width)))
        require(width == labels, "layers")

    def scores(self, features: np.ndarray) -> np.ndarray:
        values = features.take(self.columns, axis=1)
        for weights, bias in self.layers[:-1]:
            values = np.maximum(values @ weights + bias, 0)
        weights, bias = self.layers[-1]
        return values @ weights + bias


def load_classifier(part: Part, features: int, labels: int) -> Trees | Network:
    return (Trees if "forest" in part else Network)(part, features, labels)


class Member:
    """A classifier whose scores are brought to the range of all the others: probabilities."""

    def __init__(self, part: Part, features: int, labels: int) -> None:
        self.classifier = load_classifier(part, features, labels)
        self.sharpness = numbers(part, "sharpness", 1)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return softmax(self.sharpness * self.classifier.scores(features)).astype(np.float32)
