from pathlib import Path

import numpy as np
import pytest

from handful.study.plan import Experiment, Method
from handful.study.results import Outcome, Run
from handful.study.summary import paired, summarise
from handful.trust.error import balanced_mean

Y = np.repeat([0, 1], [150, 50])


def run(seed, wrong, setting="", loss=None):
    mistakes = np.packbits(wrong).tobytes()
    return Run("m", 10, seed, setting, error=balanced_mean(wrong, Y), mistakes=mistakes, held_out_loss=loss)


def test_the_held_out_loss_chooses_and_the_best_on_test_stands_apart():
    runs = [run(0, Y == 1, "a", loss=0.1), run(0, Y == 2, "b", loss=0.2)]
    outcome = Outcome(Experiment("e", [Method("m")], sizes=[10]), Path(), False, ["x", "y"], Y, runs)
    (cell,) = summarise(outcome)
    assert cell.error.mean == 0.5
    assert (cell.best_on_test.setting, cell.best_on_test.error.mean) == ("b", 0)


@pytest.mark.parametrize("draw_effect", [0, 0.1])
def test_the_interval_covers_the_true_difference(draw_effect):
    random = np.random.default_rng(0)
    covered, widths = [], []
    for _ in range(200):
        difficulty = random.random((2, len(Y)))
        ours = [run(seed, difficulty[0] < 0.3 + random.normal(0, draw_effect)) for seed in range(5)]
        found = paired(ours, [run(seed, difficulty[1] < 0.4) for seed in range(5)], Y)
        covered.append(found.low <= -0.1 <= found.high)
        widths.append(found.high - found.low)
    assert np.mean(covered) >= 0.92
    assert np.mean(widths) < 0.24 + draw_effect
