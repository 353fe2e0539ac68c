from . import card, files, resizing, sphere
from .card import Card
from .errors import InputError, PanoexportError, first_line
