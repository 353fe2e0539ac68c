"""What a user states about a network of their own: the facts that its file does not hold."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from .card import Card, DepthKind
from .errors import InputError
from .inputs.resizing import FILTERS, Size

#: What each output that the runtime understands means, as a card says it. `depth` has a `DepthKind` instead.
MEANINGS = {
    "depth_error": "expected absolute error of log depth",
    "horizon": "distance to the wall at each longitude, in camera heights",
    "ratio": "height of the ceiling above the camera, in camera heights",
    "bon": "ceiling and floor boundaries, in radians below the horizon",
    "cor": "logit of a corner between two walls",
}
DEPTH_OPTION = f"--depth {'|'.join(kind.value for kind in DepthKind)}"
_NORMALISATIONS = {"none": (0, 0, 0, 1, 1, 1), "imagenet": (0.485, 0.456, 0.406, 0.229, 0.224, 0.225)}
_FEWEST_ROWS, _MOST_ROWS = 32, 4096
#: They go on the card, which has to fit in an engine's name.
_MOST_OPTION_BYTES = 1024


@dataclass(frozen=True)
class Description:
    """`--arch` and the options that go with it. None stands for "not stated".

    Attributes:
        arch: an architecture's name, or code that builds a network: "FILE.py:NAME" or "package.module:NAME".
        options: that code's keyword arguments.
        size: (width, height) of the pictures that the network takes.
        resize: the filter that it was trained with.
        normalize: "none", "imagenet", or three means and three standard deviations, for RGB in [0, 1].
        depth: a `DepthKind`'s value.
        outputs: the outputs to take, each as "NAME", "INDEX" or "MEANING=NAME".
        key: the set of weights to read, in a checkpoint that holds several.
    """

    arch: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    size: Size | None = None
    resize: str | None = None
    normalize: str | Sequence[float] | None = None
    depth: str | None = None
    outputs: Sequence[str] = ()
    key: str | None = None

    def __post_init__(self) -> None:
        if self.size is not None:
            width, height = self.size
            if width != 2 * height or not _FEWEST_ROWS <= height <= _MOST_ROWS:
                raise InputError(
                    f"a network's --size must be a whole panorama, 2:1 with the width first and {_FEWEST_ROWS} to "
                    f"{_MOST_ROWS} rows, such as 1024x512; got {width}x{height}"
                )
        if self.resize not in (None, *FILTERS):
            raise InputError(f"--resize must be one of {', '.join(FILTERS)}; got {self.resize!r}")
        if self.depth not in (None, *DepthKind):
            raise InputError(f"pass {DEPTH_OPTION}; got {self.depth!r}")
        if self.normalize is not None:
            _six_numbers(self.normalize)
        try:
            fits = len(json.dumps(self.options)) <= _MOST_OPTION_BYTES
        except TypeError:
            fits = False
        if not fits:
            raise InputError(
                f"a network's options must be under {_MOST_OPTION_BYTES} bytes of JSON; "
                "set the others in a function that builds it"
            )

    @classmethod
    def of(cls, arch: "Arch") -> "Description":
        return arch if isinstance(arch, Description) else cls(arch)

    @property
    def names_code(self) -> bool:
        return self.arch is not None and (":" in self.arch or self.arch.endswith(".py"))

    @property
    def mean_and_std(self) -> tuple[list[float], list[float]]:
        assert self.normalize is not None
        numbers = _six_numbers(self.normalize)
        return numbers[:3], numbers[3:]

    def over(self, defaults: "Description") -> "Description":
        """This description, with `defaults` for whatever it does not state."""
        stated = {each.name: value for each in fields(self) if (value := getattr(self, each.name))}
        stated["options"] = {**defaults.options, **self.options}
        return replace(defaults, **stated)

    def require_input(self, network: str) -> None:
        """A wrong guess at either fact would give wrong metres and no error, so both must be stated."""
        missing = []
        if self.size is None:
            missing.append("--size WxH")
        if self.normalize is None:
            missing.append("--normalize none|imagenet|six numbers")
        if missing:
            depth = "" if self.depth else f", and if it gives depth, {DEPTH_OPTION}"
            raise InputError(f"say what {network} takes: pass {' and '.join(missing)}{depth}")

    def require_agreement(self, card: Card, source: object) -> None:
        """Refuse to ignore a statement that a model's own card contradicts."""
        facts = {
            "--size": (self.size and tuple(self.size), card.input_size),
            "--resize": (self.resize, card.resize),
            "--depth": (self.depth, card.outputs.get("depth")),
        }
        if self.outputs and not card.adapter:
            raise InputError(f"{source} already has its outputs: leave out --output, or name the file to write with -o")
        for option, (stated, known) in facts.items():
            if stated is not None and stated != known:
                shown = "x".join(map(str, known)) if isinstance(known, tuple) else known
                hint = " (--input-size sets the size of the frames)" if option == "--size" else ""
                raise InputError(f"{source} already has its {option[2:]}, {shown}: leave out {option}{hint}")

    def meanings(self, outputs: Iterable[str]) -> dict[str, str]:
        """A card's `outputs` for these names."""
        if self.depth is None and "depth" in outputs:
            raise InputError(f"say what the network's depth means, as it is never guessed: pass {DEPTH_OPTION}")
        return {name: DepthKind(self.depth).value if name == "depth" else MEANINGS[name] for name in outputs}

    def card(self, name: str, sources: Mapping[str, str], weights: str) -> Card:
        """The card of the network so described. `sources` has its own name for each of our outputs."""
        assert self.size is not None
        mean, std = self.mean_and_std
        normalisation = ",".join(f"{number:g}" for number in mean + std)
        taken = " ".join(f"{ours}={theirs[:64]}" for ours, theirs in sources.items())
        return Card(
            architecture=name[:64],
            input_size=(self.size[0], self.size[1]),
            resize=self.resize or "area",
            outputs=self.meanings(sources),
            weights=weights,
            options=json.loads(json.dumps(self.options)),
            adapter=f"normalize {normalisation}; outputs {taken}",
        )


#: What every function that reads a model takes: nothing, an architecture's name, or a whole description.
Arch = Description | str | None


def _six_numbers(normalize: str | Sequence[float]) -> list[float]:
    parts: Sequence[Any] = normalize
    if isinstance(normalize, str):
        parts = _NORMALISATIONS.get(normalize.strip().lower()) or re.findall(r"[^\s,;()\[\]]+", normalize)
    try:
        numbers = [float(part) for part in parts]
    except (TypeError, ValueError):
        numbers = []
    if len(numbers) != 6 or not all(map(math.isfinite, numbers)) or min(numbers[3:]) <= 0:
        raise InputError(
            "--normalize takes none, imagenet, or three means and three standard deviations, "
            f"such as 0.5,0.5,0.5,0.5,0.5,0.5; got {normalize!r}"
        )
    if min(numbers[3:]) > 1 and min(numbers[:3]) > 1:
        raise InputError(f"--normalize applies to RGB in [0, 1], so divide these numbers by 255: {normalize}")
    return numbers
