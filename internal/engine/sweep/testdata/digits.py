"""Trains small networks on scikit-learn's copy of the UCI handwritten digits, and prints one line of validation losses for each.

    python digits.py SEED
"""

import itertools
import sys

from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

seed = int(sys.argv[1])
images, labels = load_digits(return_X_y=True)
x, held_x, y, held_y = train_test_split(images / 16, labels, random_state=seed)
for rate, width, decay in itertools.product([3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 1e-1], [16, 64, 256], [1e-5, 1e-1]):
    model = MLPClassifier([width], learning_rate_init=rate, alpha=decay, batch_size=64, random_state=seed)
    print(*(log_loss(held_y, model.partial_fit(x, y, classes=range(10)).predict_proba(held_x)) for _ in range(40)))
