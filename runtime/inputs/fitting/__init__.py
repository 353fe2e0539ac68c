"""Learning about a camera from its own ordinary frames: its lenses, and the part of its view that its rig hides."""
