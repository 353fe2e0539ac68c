"""The room renderer: a seed becomes a plan, and plans become labelled panoramas."""

from .camera import render
from .plans import draw_plan, draw_room
from .views import Plan

__all__ = ["Plan", "draw_plan", "draw_room", "render"]
