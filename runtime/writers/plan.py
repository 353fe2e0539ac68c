"""A floor plan as SVG, seen from above with the camera facing up the page. One unit is a centimetre."""

import numpy as np

from .prediction import Prediction

_MARGIN = 70


def svg(prediction: Prediction) -> bytes:
    layout = prediction.require_layout()
    page = -100 * layout.corners[:, ::-1]  # right is -y and down is -x
    low = page.min(axis=0) - _MARGIN
    width, height = np.ptp(page, axis=0) + 2 * _MARGIN
    outline = " ".join(f"{x:.1f},{y:.1f}" for x, y in page)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{low[0]:.1f} {low[1]:.1f} {width:.1f} {height:.1f}" '
        f'width="{width:.1f}" height="{height:.1f}" font-family="sans-serif" font-size="15" text-anchor="middle">',
        f'<rect x="{low[0]:.1f}" y="{low[1]:.1f}" width="{width:.1f}" height="{height:.1f}" fill="white"/>',
        f'<polygon points="{outline}" fill="#eef2f6" stroke="#222" stroke-width="4" stroke-linejoin="round"/>',
        '<path d="M0,-14 L9,9 L0,4 L-9,9 Z" fill="#d6336c"/>',
    ]
    for start, end, length in zip(page, np.roll(page, -1, axis=0), layout.wall_lengths):
        if length >= 0.3:  # a label would not fit on a shorter wall
            across, down = (end - start) / (100 * length)
            x, y = (start + end) / 2 + 16 * np.array([-down, across])
            turn = (np.degrees(np.arctan2(down, across)) + 90) % 180 - 90
            parts.append(f'<text transform="translate({x:.1f} {y:.1f}) rotate({turn:.1f})" y="5">{length:.2f} m</text>')
    caption = f"floor {layout.area:.1f} m², ceiling {layout.height:.2f} m"
    parts.append(f'<text x="{low[0] + width / 2:.1f}" y="{low[1] + height - 12:.1f}">{caption}</text>')
    return "\n".join([*parts, "</svg>\n"]).encode()
