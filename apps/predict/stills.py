"""From picture files to their results. The same code runs in a thread, in another process and on a Ray worker."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from panoexport.runtime import Engine, Picture, Scene, endings, writers
from panoexport.runtime.inputs import decoding
from panoexport.runtime.results import Result, ResultFolder

from .options import Options, digest, source_state
from .outcomes import Outcome, Status
from .sources import Source


class _Task(NamedTuple):
    """A picture whose result is missing or out of date."""

    source: Source
    result: Result
    key: str
    picture: Picture


class Stills:
    """Brings pictures' results up to date. It may be called from any thread."""

    def __init__(self, options: Options, folder: ResultFolder, engine: Engine) -> None:
        options.check_model(engine.card)
        self.options, self.folder, self.engine = options, folder, engine
        self._settings, self._call_options = options.settings_digest(engine.card), options.call_options()

    def __call__(self, sources: Sequence[Source]) -> list[Outcome]:
        """One outcome for each source. Those that need the network go through it together."""
        try:
            started = [self._start(source) for source in sources]
            pictures = [each.picture for each in started if isinstance(each, _Task)]
            scenes = iter(self.engine(pictures, self.options.camera_height, **self._call_options))
        except Exception as error:
            if len(sources) == 1:
                return [Outcome.failure(sources[0], error)]
            return [outcome for source in sources for outcome in self([source])]  # to find the one at fault
        return [self._finish(each, next(scenes)) if isinstance(each, _Task) else each for each in started]

    def _start(self, source: Source) -> Outcome | _Task:
        key = digest(self._settings, source_state(source.origin))
        result = self.folder.result(source.name)
        if whole := result.whole_formats(key):
            wanted = self.options.formats or result.receipt.facts["defaults"]
            if whole.keys() >= set(wanted):
                return Outcome.of(source, result.base, result.receipt, wanted, Status.UP_TO_DATE)
        return _Task(source, result, key, self.engine.read(source.origin, self.options.fov))

    def _finish(self, task: _Task, scene: Scene) -> Outcome:
        try:
            return self._write(task, scene)
        except Exception as error:
            return Outcome.failure(task.source, error)

    def _write(self, task: _Task, scene: Scene) -> Outcome:
        source, result, key, picture = task
        prediction = writers.Prediction(scene, picture, self.options.shape, source.origin, self.options.recorded)
        defaults = writers.default_formats(prediction)
        wanted = self.options.formats or defaults
        whole = result.whole_formats(key)
        missing = [name for name in wanted if name not in whole]
        if any(endings.RESULTS[name] in endings.DEPTH_LABELS for name in missing):
            result.require_replaceable(endings.DEPTH_LABELS)  # beside a true label, ours could be taken for it

        colour_width = max(writers.FORMATS[name].colour_width for name in missing)
        prediction.picture = self._in_colour(source.origin, picture, colour_width)

        with self.folder.draft(result, key) as draft:
            for name in missing:
                draft.begin(name)
                if scene.usable or name in defaults:
                    for ending, data in writers.encode_files(name, prediction, os.path.basename(source.name)).items():
                        draft.write(name, ending, data)
            receipt = draft.commit({**self._facts(prediction), "defaults": defaults})
        return Outcome.of(source, result.base, receipt, wanted, Status.DONE)

    def _in_colour(self, origin: str, picture: Picture, width: int) -> Picture:
        """The picture with `width` pixels across, if its file has them.

        The network always gets the picture as the engine reads it, so that `--save` cannot change a measurement.
        """
        if width <= picture.size[0]:
            return picture
        with open(origin, "rb") as file:
            full_width = max(decoding.read_header(file, origin).size)
        if full_width <= picture.size[0]:
            return picture
        halvings = max(1, full_width // width).bit_length() - 1  # which a JPEG's decoder does for nothing
        return self.engine.read(origin, self.options.fov, width=full_width >> halvings)

    def _facts(self, prediction: writers.Prediction) -> dict[str, Any]:
        scene, layout = prediction.scene, prediction.layout
        has_height = self.options.has_height
        note = None
        if not scene.usable:
            note = f"it cannot be measured: {scene.reason}"
        elif has_height and not scene.metric:
            note = "no floor was found, so its depth stays relative"
        elif scene.card.has_layout and layout is None:
            note = "it does not see the horizon all the way round, so it has no layout"
        facts: dict[str, Any] = {"source": prediction.source, "usable": scene.usable, "note": note}
        facts["is_relative"] = scene.usable and not scene.metric and not has_height
        if layout is not None and scene.metric:
            facts |= {"area_m2": round(layout.area, 2), "height_m": round(layout.height, 3)}
        return facts
