"""Geometry on the sphere and on the floor plan. It knows no file and no back end."""
