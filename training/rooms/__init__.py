"""The room renderer: a seed becomes a plan, and plans become labelled panoramas."""

from .camera import render
from .plans import Plan, draw_plan

__all__ = ["Plan", "draw_plan", "render"]
