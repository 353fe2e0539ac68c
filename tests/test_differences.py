"""The comparison of two forms of a model passes rounding and refuses a wrong graph."""

import numpy as np
import pytest

from panoexport.runtime.evaluation import checks, differences

FP16 = differences.LIMITS["fp16"]
WRONG = {"mirrored": lambda x: x[..., ::-1], "shifted by a column": lambda x: np.roll(x, 1, axis=-1)}


def judge(tested, reference):
    return differences.summarise([differences.measure(tested, reference)], FP16)


def boundaries_near_the_horizon(seed):
    """[2, 1024] ragged ceiling and floor lines, as untrained weights draw them: 7 to 100 camera heights away."""
    return np.random.default_rng(seed).uniform(0.01, 0.15, (2, 1024)) * [[-1], [1]]


@pytest.mark.parametrize("seed", range(5))
def test_a_hairs_breadth_at_the_horizon_passes_and_a_wrong_graph_does_not(seed):
    bon = boundaries_near_the_horizon(seed)
    noise = np.random.default_rng(seed).choice([-0.001, 0.001], bon.shape)
    assert judge({"bon": bon + noise}, {"bon": bon}).passed
    assert not judge({"bon": bon + 6 * noise}, {"bon": bon}).passed  # a row of pixels
    for spoil in WRONG.values():
        assert not judge({"bon": spoil(bon)}, {"bon": bon}).passed


@pytest.mark.parametrize("seed", range(5))
def test_walls_within_five_camera_heights_are_judged_by_their_true_distance(seed):
    walls = np.random.default_rng(seed).uniform(1, 4.8, 1024)

    def room(scale):
        return {"bon": np.arctan(np.array([[-0.8], [1]]) / (scale * np.minimum(walls, 3.8)))}

    assert judge(room(1.02), room(1)).iou == pytest.approx(1 / 1.02**2)


@pytest.mark.parametrize("fault", WRONG)
def test_a_wrong_layout_of_a_real_room_is_refused(fault, lite):
    rooms = [{name: scene.outputs[name] for name in ("horizon", "ratio")} for scene in lite(checks.ROOMS, up="level")]
    measures = [differences.measure(room | {"horizon": WRONG[fault](room["horizon"])}, room) for room in rooms]
    assert not differences.summarise(measures, FP16).passed


def test_nan_never_passes():
    assert not differences.Difference(0.001, np.nan, FP16, 1).passed
    assert not differences.Difference(np.nan, 1, FP16, 1).passed
