import math

import numpy as np
import pytest
import torch
from helpers import small_model

from panoexport import models
from panoexport.models.layers import operators


def pattern(height):
    """[H, W, 9, 2] as (row, column)."""
    return operators.TangentPattern(height)()[0].reshape(9, height, -1, 2).permute(1, 2, 0, 3).flip(-1).numpy()


def test_pattern_has_the_published_values():
    table = pattern(16)
    assert table[0, 5, 0] == pytest.approx([1.4096, 8.9506], abs=1e-4)
    assert table[1, 5, 2] == pytest.approx([0.9807, 29.0978], abs=1e-4)
    assert table[8, 5, 1] == pytest.approx([6.9809, 5], abs=1e-4)
    assert table[0, 24, 5, 1] == 0
    assert pattern(32)[0, 48, 5, 1] == 64


def test_pattern_matches_dopnets_table(shared):
    expected = np.load(shared / "reference/dopnet/golden.npz")["sampling_grid"]
    np.testing.assert_allclose(pattern(32), expected.reshape(32, 64, 9, 2), atol=1e-5)


def test_sampling_matches_a_plain_loop_at_and_past_the_edges():
    torch.manual_seed(0)
    values, weights = torch.randn(2, 3, 4, 8), torch.rand(2, 9, 32)
    centres, offsets = operators.TangentPattern(4)(), 2 * torch.randn(2, 9, 32, 2)
    expected = torch.zeros(2, 3, 32)
    for n, tap, pixel in np.ndindex(2, 9, 32):
        x, y = ((centres[0, tap, pixel] + offsets[n, tap, pixel]) * torch.tensor([8 / 7, 4 / 3]) - 0.5).tolist()
        for row, column in np.ndindex(4, 8):
            share = max(0, 1 - abs(x - column)) * max(0, 1 - abs(y - row))
            if share:
                expected[n, :, pixel] += weights[n, tap, pixel] * share * values[n, :, row, column]
    scale = torch.tensor([2 / 7, 2 / 3]).view(1, 1, 1, 2)
    torch.testing.assert_close(operators.spherical_sample(values, centres, offsets, scale, weights), expected)


def test_stripe_attention_matches_its_formula():
    torch.manual_seed(0)
    q, k, v = torch.randn(3, 2, 5, 3, 7, 4).double() * torch.rand(5, 1, 1, 1)
    position, gain = torch.randn(7, 7), torch.rand(5, 1, 1, 1)
    scores = q @ k.mT + gain.double() * position
    level = scores.abs().mean(dim=(2, 3, 4), keepdim=True)
    weight = (level / level.amax(dim=1, keepdim=True)).clamp(min=0.5)
    expected = weight * ((1 - torch.cos(math.pi / 2 * scores / scores.norm(dim=-1, keepdim=True))) @ v)
    torch.testing.assert_close(operators.stripe_attention(q, k, v, position, gain), (expected, weight))


@pytest.mark.parametrize("name", models.ARCHITECTURES)
def test_a_result_does_not_depend_on_the_rest_of_its_batch(name):
    model = small_model(name)
    height = model.options["height"]
    batch = torch.rand(2, 3, height, 2 * height) * torch.tensor([0.2, 1]).view(2, 1, 1, 1)
    with torch.no_grad():
        together = model.network(batch)
        for n in range(2):
            alone = model.network(batch[n : n + 1])
            torch.testing.assert_close(
                {key: value[n : n + 1] for key, value in together.items()}, alone, atol=1e-4, rtol=1e-4
            )


def test_dopnet_trains_and_serves_the_same_function():
    network, image = small_model("dopnet").network, torch.rand(1, 3, 64, 128)
    served = network(image)
    network.feature_extractor.feature_extractor.training = True  # its own branch only, not BatchNorm's
    torch.testing.assert_close(network(image), served)
