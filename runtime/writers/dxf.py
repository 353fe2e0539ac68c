"""A floor plan as DXF for CAD programs, in metres, on the layers WALLS, CAMERAS and TEXT."""

import io

import numpy as np

from . import plan
from .prediction import Prediction

#: DXF gives the height of a capital letter, where SVG gives the font's size.
_CAPITAL_HEIGHT = 0.7


def encode(drawing: plan.Plan) -> bytes:
    from ezdxf import colors, units
    from ezdxf.enums import MTextEntityAlignment
    from ezdxf.filemanagement import new

    document = new("R2010", units=units.M)
    for layer, colour in (("WALLS", colors.WHITE), ("CAMERAS", colors.RED), ("TEXT", colors.GRAY)):
        document.layers.add(layer, color=colour)
    space = document.modelspace()
    for layer, outlines in (("WALLS", drawing.outlines), ("CAMERAS", drawing.cameras)):
        for outline in outlines:
            space.add_lwpolyline(outline.tolist(), close=True, dxfattribs={"layer": layer})

    middle = drawing.bounds.mean(axis=0)
    caption = plan.Label((drawing.caption,), np.array([middle[0], drawing.bounds[0, 1] - 3 * drawing.font_size]))
    for label in [*drawing.labels, caption]:
        style = {"layer": "TEXT", "char_height": _CAPITAL_HEIGHT * drawing.font_size}
        text = space.add_mtext("\n".join(label.lines), dxfattribs=style)
        text.set_location(label.centre.tolist(), float(label.angle_deg), MTextEntityAlignment.MIDDLE_CENTER)
        if label.leader is not None:
            space.add_lwpolyline(label.leader.tolist(), dxfattribs={"layer": "TEXT"})
    document.set_modelspace_vport(1.4 * float(np.ptp(drawing.bounds, axis=0).max()), middle.tolist())

    buffer = io.StringIO()
    document.write(buffer)
    return document.encode(buffer.getvalue())


def room(prediction: Prediction) -> bytes:
    return encode(plan.of_scene(prediction))
