"""Draws digits as jittered pen strokes, so that training needs no font and no data set."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

Points = list[tuple[float, float]]


def arc(x: float, y: float, width: float, height: float, start: float, end: float) -> Points:
    """Part of an ellipse around (x, y). Angles are in degrees, clockwise from three o'clock."""
    angles = np.radians(np.linspace(start, end, 16))
    return list(zip(x + width * np.cos(angles), y + height * np.sin(angles), strict=True))


# For each digit, its ways of being written; each way is a list of strokes. x runs to the right
# and y downwards, both from -1 to 1.
GLYPHS: list[list[list[Points]]] = [
    [[arc(0, 0, 0.6, 1, 0, 360)]],
    [[[(0, -1), (0, 1)]], [[(-0.4, -0.55), (0.1, -1), (0.1, 1)]]],
    [[[*arc(0, -0.5, 0.55, 0.5, 190, 390), (-0.6, 1), (0.65, 1)]]],
    [[arc(0, -0.52, 0.5, 0.48, 200, 450) + arc(0, 0.48, 0.58, 0.52, 270, 520)]],
    [
        [[(0.3, 1), (0.3, -1), (-0.65, 0.35), (0.7, 0.35)]],
        [[(-0.4, -1), (-0.6, 0.15), (0.65, 0.15)], [(0.4, -0.9), (0.35, 1)]],
    ],
    [[[(0.55, -1), (-0.4, -1), *arc(0, 0.4, 0.6, 0.6, 225, 510)]]],
    [[arc(0.4, 0.4, 0.95, 1.4, 270, 180) + arc(0, 0.45, 0.55, 0.55, 180, -180)]],
    [
        [[(-0.6, -1), (0.6, -1), (-0.2, 1)]],
        [[(-0.6, -1), (0.6, -1), (-0.2, 1)], [(-0.3, 0.05), (0.6, 0.05)]],
    ],
    [[arc(0, -0.54, 0.45, 0.46, 0, 360), arc(0, 0.46, 0.56, 0.54, 0, 360)]],
    [
        [arc(0, -0.45, 0.55, 0.55, 0, 360) + arc(-0.4, -0.4, 0.95, 1.4, 0, 90)],
        [[*arc(0, -0.5, 0.5, 0.5, 340, 0), (0.4, 1)]],
    ],
]


def jitter(points: NDArray[np.float64], noise: NDArray[np.float64]) -> NDArray[np.float64]:
    """Slants, stretches, shifts and bends points, by ten standard normal numbers."""
    linear = np.eye(2) + noise[:4].reshape(2, 2) * [[0.14, 0.1], [0.18, 0.08]]
    bend = 0.07 * noise[4:6] * np.sin(2.5 * points[:, ::-1] + 3 * noise[6:8])
    moved: NDArray[np.float64] = points @ linear + bend + 0.1 * noise[8:]
    return moved


def draw(digit: int, size: int, rng: np.random.Generator) -> Image.Image:
    """A square gray picture of `digit`, dark on white."""
    canvas = 4 * size  # Drawn large and then shrunk, for smooth edges.
    image = Image.new("L", (canvas, canvas), 255)
    pen = ImageDraw.Draw(image)
    ways = GLYPHS[digit]
    noise = rng.standard_normal(10)
    radius = canvas * rng.uniform(0.025, 0.06)
    ink = int(rng.integers(0, 70))
    for stroke in ways[rng.integers(len(ways))]:
        points = canvas * (0.5 + 0.32 * jitter(np.array(stroke), noise))
        pen.line(points.ravel().tolist(), ink, round(2 * radius))
        for x, y in points:
            pen.ellipse((x - radius, y - radius, x + radius, y + radius), ink)
    return image.reduce(4)
