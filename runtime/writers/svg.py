"""A floor plan as SVG, seen from above. One unit is a centimetre."""

import numpy as np
from numpy.typing import NDArray

from . import plan
from .prediction import Prediction

_INK, _FLOOR, _FAINT, _CAMERA = "#22262b", "#f3f0ea", "#6b7280", "#d6336c"
_NOTE = "Estimated from 360° photography. Check on site before relying on it."
#: Below the plan come the caption, the scale bar and the note. These are in units of the font's size.
_MARGIN, _FOOTER, _LEAST_WIDTH = 2.5, 11, 38


def _on_page(points: NDArray) -> NDArray:
    return points * (100, -100)


def _points(points: NDArray) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in _on_page(points).tolist())


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}"{style}>{text}</text>'


def _label(label: plan.Label, size: float) -> list[str]:
    """Metres in black, and feet under them in grey."""
    x, y = _on_page(label.centre)
    first, second = label.lines
    parts = [
        f'<g transform="translate({x:.1f} {y:.1f}) rotate({-label.angle_deg:.1f})">',
        _text(0, -0.25 * size, first),
        _text(0, (plan.LINE_HEIGHT - 0.25) * size, second, f' fill="{_FAINT}"'),
        "</g>",
    ]
    if label.leader is not None:
        parts.append(f'<polyline points="{_points(label.leader)}" stroke="{_FAINT}" stroke-width="{size / 15:.1f}"/>')
    return parts


def _round_down(value: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    power = 10.0 ** np.floor(np.log10(value))
    return float(power * max(step for step in (1, 2, 5) if step * power <= value * 1.001))


def _scale_bar(middle: float, y: float, page_width: float, size: float) -> list[str]:
    """Metres above a line and feet below it, from one zero."""
    metres = _round_down(page_width / 100 / 2.5)
    feet = _round_down(metres / plan.FOOT_M * 1.25)
    metres_cm, feet_cm = 100 * metres, 100 * feet * plan.FOOT_M
    left, tick = middle - max(metres_cm, feet_cm) / 2, size / 2
    path = (
        f"M{left:.1f},{y - tick:.1f} v{2 * tick:.1f} "
        f"M{left:.1f},{y:.1f} h{metres_cm:.1f} v{-tick:.1f} M{left:.1f},{y:.1f} h{feet_cm:.1f} v{tick:.1f}"
    )
    return [
        f'<path id="scale" d="{path}" fill="none" stroke="{_INK}" stroke-width="{size / 8:.1f}"/>',
        _text(left, y - 0.9 * size, "0"),
        _text(left + metres_cm, y - 0.9 * size, f"{metres:g} m"),
        _text(left + feet_cm, y + 1.6 * size, f"{feet:g} ft", f' fill="{_FAINT}"'),
    ]


def encode(drawing: plan.Plan) -> bytes:
    size = 100 * drawing.font_size
    (left, bottom), (right, top) = _on_page(drawing.bounds).tolist()
    middle, top = (left + right) / 2, top - _MARGIN * size
    width = max(right - left + 2 * _MARGIN * size, _LEAST_WIDTH * size)
    height = bottom - top + _FOOTER * size
    left = middle - width / 2
    extent = f'width="{width:.1f}" height="{height:.1f}"'
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{left:.1f} {top:.1f} {width:.1f} {height:.1f}" {extent} '
        f'font-family="sans-serif" font-size="{size:.1f}" text-anchor="middle" fill="{_INK}">',
        f'<rect x="{left:.1f}" y="{top:.1f}" {extent} fill="white"/>',
    ]
    walls = f'fill="{_FLOOR}" stroke="{_INK}" stroke-width="{0.45 * size:.1f}" stroke-miterlimit="2"'
    parts += [f'<polygon points="{_points(outline)}" {walls}/>' for outline in drawing.outlines]
    parts += [f'<path d="M{_points(arrow)} Z" fill="{_CAMERA}"/>' for arrow in drawing.cameras]
    for label in drawing.labels:
        parts += _label(label, size)
    parts += _scale_bar(middle, bottom + 6 * size, width, size)
    parts.append(_text(middle, bottom + 9.7 * size, _NOTE, f' fill="{_FAINT}" font-size="{0.8 * size:.1f}"'))
    parts.append(_text(middle, bottom + 3 * size, drawing.caption, f' font-size="{1.2 * size:.1f}"'))
    return "\n".join([*parts, "</svg>\n"]).encode()


def room(prediction: Prediction) -> bytes:
    return encode(plan.of_scene(prediction))
