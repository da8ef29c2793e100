"""Operators that sample images or put windows back, with sizes that change."""

import numpy as np
import pytest
import twite

from oracle import noise
from snippets import BACKENDS, assert_agrees, ints, parse


def grid_sample(mode, padding, corners, image="h, w", points="p, q, 2"):
    return parse(f"""(float[n, c, {image}] x, float[n, {points}] grid) => (y) {{
        y = GridSample<mode = "{mode}", padding_mode = "{padding}", align_corners = {corners}>(
            x, grid)
    }}""")


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("corners", [0, 1])
def test_grid_sample(save, mode, padding, corners):
    assert_agrees(
        save(grid_sample(mode, padding, corners)),
        (noise((2, 3, 5, 7)), noise((2, 6, 4, 2), 1) * 1.5),
        (noise((1, 1, 2, 3)), noise((1, 1, 9, 2), 2)),
    )


def test_grid_sample_of_a_volume(save):
    model = grid_sample("linear", "zeros", 0, "d, h, w", "p, q, r, 3")
    assert_agrees(save(model), (noise((2, 2, 3, 4, 5)), noise((2, 2, 3, 4, 3), 1) / 2))


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_grid_point_at_infinity_is_outside(save, backend):
    model = twite.load(save(grid_sample("linear", "zeros", 1)), backend=backend)
    grid = np.float32([[[[np.inf, 0], [0, -1e30], [-1, -1]]]])
    y = model.run({"x": np.ones((1, 1, 3, 3), np.float32), "grid": grid})["y"]
    assert y.ravel().tolist() == [0, 0, 1]


@pytest.mark.parametrize("corners", [0, 1])
def test_a_spatial_transformer(save, corners):
    model = parse(f"""(float[n, c, h, w] x, float[n, 2, 3] theta) => (grid, y) {{
        size = Shape(x)
        grid = AffineGrid<align_corners = {corners}>(theta, size)
        y = GridSample<align_corners = {corners}>(x, grid)
    }}""")
    cases = [(noise(s), noise((s[0], 2, 3), 1)) for s in [(2, 3, 4, 6), (1, 1, 5, 2)]]
    assert_agrees(save(model), *cases)


REGIONS = np.float32(
    [
        [1, 2, 19, 13],
        [-9, -7, 8, 6],
        [20, 9, 45, 33],
        [5, 5, 5.5, 5.5],
        [7, 7, 7, 7],
        [60, 60, 70, 70],
    ]
)


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("ratio", [0, 2])
@pytest.mark.parametrize("coordinates", ["half_pixel", "output_half_pixel"])
def test_roi_align(save, mode, ratio, coordinates):
    model = parse(f"""(float[n, c, h, w] x, float[r, 4] regions, int64[r] owners) => (y) {{
        y = RoiAlign<mode = "{mode}", sampling_ratio = {ratio}, spatial_scale = 0.5,
            coordinate_transformation_mode = "{coordinates}", output_height = 2, output_width = 3>(
            x, regions, owners)
    }}""")
    assert_agrees(
        save(model),
        (noise((2, 3, 9, 12)), REGIONS, ints(0, 1, 1, 0, 1, 0)),
        (noise((1, 2, 4, 4)), REGIONS[:0], ints()),
        (noise((1, 1, 20, 1)), REGIONS[:2], ints(0, 0)),
    )


@pytest.mark.parametrize(("group", "offset_group"), [(1, 1), (2, 3)])
def test_deform_conv(save, group, offset_group):
    model = parse(
        f"""(float[n, 6, h, w] x, float[n, {12 * offset_group}, p, q] offsets,
             float[n, {6 * offset_group}, p, q] mask) => (y) {{
            y = DeformConv<group = {group}, offset_group = {offset_group}, strides = [2, 1],
                dilations = [1, 2], pads = [1, 0, 1, 2]>(x, weights, offsets, bias, mask)
        }}""",
        weights=noise((4, 6 // group, 3, 2), 1),
        bias=noise(4, 2),
    )
    cases = [
        (
            noise((n, 6, h, w)),
            noise((n, 12 * offset_group, (h + 1) // 2, w), 3),
            noise((n, 6 * offset_group, (h + 1) // 2, w), 4),
        )
        for n, h, w in [(2, 7, 5), (1, 4, 8)]
    ]
    assert_agrees(save(model), *cases)


def test_col2im(save):
    model = parse(
        """(float[n, 12, blocks] x, float[h, w] like) => (y) {
            size = Shape(like)
            y = Col2Im<strides = [2, 1], dilations = [1, 2], pads = [1, 0, 1, 2]>(x, size, block)
        }""",
        block=ints(3, 2),
    )
    cases = [
        (noise((n, 12, (h + 1) // 2 * w)), noise((h, w))) for n, h, w in [(2, 7, 5), (1, 4, 3)]
    ]
    assert_agrees(save(model), *cases)


@pytest.mark.parametrize(("size", "shape"), [("", (2, 3, 6, 8)), (", size", (2, 3, 7, 9))])
def test_max_unpool_undoes_max_pool(save, size, shape):
    model = parse(f"""(float[n, c, h, w] x) => (y) {{
        size = Shape(x)
        pooled, places = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)
        y = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2]>(pooled, places {size})
    }}""")
    assert_agrees(save(model), [noise(shape)], [noise((1, 1, 2, 4))])
