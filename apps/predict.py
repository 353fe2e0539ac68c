"""The work behind `predict`: finding inputs, naming outputs, and carrying on past a bad picture."""

import itertools
import json
import logging
import os
import re
from collections import Counter, deque
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from panoexport.runtime import (
    Engine,
    InputError,
    PanoexportError,
    Picture,
    endings,
    files,
    preprocess,
    progress,
    streaming,
    writers,
)
from panoexport.runtime.card import DepthKind
from panoexport.runtime.geometry import sphere
from panoexport.runtime.inputs import pictures, video
from panoexport.runtime.inputs.folders import find_pictures

log = logging.getLogger("panoexport")

_VIDEO_DEFAULT = "json", "preview"


class Source(NamedTuple):
    """A file or a camera's number, and its outputs' name without an ending."""

    origin: Path | int
    name: str

    @property
    def is_video(self) -> bool:
        return isinstance(self.origin, int) or self.origin.suffix.lower() in video.SUFFIXES


def gather(inputs: Sequence[str], output: Path) -> list[Source]:
    """Every input once, each with a name whose outputs replace neither another's nor an input."""
    found: dict[Path | int, Source] = {}
    for text in inputs:
        path = Path(text)
        if camera := re.fullmatch(r"(?:camera:|/dev/video)(\d{1,3})", text):
            found[int(camera[1])] = Source(int(camera[1]), f"camera{camera[1]}")
        elif path.is_dir():
            if not (inside := find_pictures(path, pictures.SUFFIXES | video.SUFFIXES)):
                raise InputError(f"{path} holds no pictures or videos")
            found |= {each.resolve(): Source(each, str(each.relative_to(path).with_suffix(""))) for each in inside}
        else:
            found[path.resolve()] = Source(path, path.stem)

    shared, taken, sources = Counter(source.name.casefold() for source in found.values()), set(), []
    for origin, base in found.values():
        if shared[base.casefold()] > 1 and isinstance(origin, Path):
            base += origin.suffix
        for name in itertools.chain([base], (f"{base}-{n}" for n in itertools.count(2))):
            if name.casefold() not in taken and not any(
                (output / f"{name}{end}").resolve() in found for end in endings.ALL
            ):
                break
        taken.add(name.casefold())
        sources.append(Source(origin, name))
    return sources


@dataclass
class Job:
    output: Path
    formats: tuple[str, ...] | None = None
    camera_height: float | None = None
    up: Any = None
    fov: Any = None
    shape: str = "free"

    def __post_init__(self) -> None:
        if unknown := set(self.formats or ()) - set(writers.FORMATS):
            raise InputError(f"--save has no {', '.join(sorted(unknown))}; choose from {', '.join(writers.FORMATS)}")
        preprocess.Request(self.camera_height)
        if self.up not in (None, "auto"):
            sphere.unit_up(self.up)
        if self.output.is_file():
            raise InputError(f"{self.output} is a file; -o takes a folder")

    def run(self, engine: Engine, sources: Sequence[Source]) -> int:
        """Print where each result is, report each failure, and return how many failed."""
        log.info("Running %s with %s on %s", engine.card.architecture, engine.library, engine.device)
        if self.camera_height is None and engine.card.depth_kind != DepthKind.METRES:
            log.info("Results are relative; give --camera-height for metres")

        def attempt(source: Source) -> Path | str:
            try:
                return (self._video if source.is_video else self._picture)(engine, source)
            except PanoexportError as error:
                return str(error) if str(source.origin) in str(error) else f"{source.origin}: {error}"
            except PermissionError as error:
                return f"{error.filename}: {error.strerror}"

        stills, failures = [source for source in sources if not source.is_video], 0
        # Decoding, levelling and encoding release the interpreter's lock. A network on the CPU takes every
        # core and gigabytes by itself, so there two pictures at a time are enough.
        pool = ThreadPoolExecutor(2 if engine.device == "cpu" else min(6, os.cpu_count() or 1))
        try:
            pictured = progress.track(pool.map(attempt, stills), "Pictures", len(stills))
            for result in itertools.chain(pictured, (attempt(source) for source in sources if source.is_video)):
                if isinstance(result, Path):
                    print(result, flush=True)
                else:
                    failures += 1
                    log.error("%s", result)
        finally:
            pool.shutdown(cancel_futures=True)
        return failures

    def _write(self, prediction: writers.Prediction, name: str, formats: Sequence[str]) -> list[Path]:
        """Encode everything first, so that a format that refuses leaves no files."""
        encoded = {self.output / f"{name}{endings.RESULTS[each]}": writers.encode(each, prediction) for each in formats}
        for path, data in encoded.items():
            files.write_bytes(path, data)
        return list(encoded)

    def _picture(self, engine: Engine, source: Source) -> Path:
        assert isinstance(source.origin, Path)
        picture = pictures.read_picture(source.origin, self.fov)
        scene = engine(picture, self.camera_height, up=self.up or ("auto" if picture.up is None else None))
        prediction = writers.Prediction(scene, picture, self.shape)
        if self.camera_height is not None and not scene.metric:
            log.warning("%s: no floor was found, so its depth stays relative", source.origin)
        if engine.card.has_layout and prediction.layout is None:
            log.warning("%s does not see the horizon all the way round, so it has no layout", source.origin)
        formats = self.formats or writers.default_formats(prediction)
        return self._write(prediction, source.name, formats)[-1]

    def _predictions(self, engine: Engine, frames: video.Video) -> Generator[writers.Prediction, None, None]:
        placed = (pictures.as_picture(frame, fov=self.fov) for frame in frames)
        if frames.live:
            for index, picture in streaming.prefetch(enumerate(placed), depth=1, drop=True):
                scene = engine(picture, self.camera_height, up=self.up)
                scene.index = index
                yield writers.Prediction(scene, picture, self.shape)
            return
        in_flight: deque[Picture] = deque()

        def remember(picture: Picture) -> Picture:
            in_flight.append(picture)
            return picture

        for scene in engine.stream(map(remember, placed), self.camera_height, up=self.up):
            yield writers.Prediction(scene, in_flight.popleft(), self.shape)

    def _video(self, engine: Engine, source: Source) -> Path:
        frames, formats = video.Video(source.origin), self.formats or _VIDEO_DEFAULT
        preview, records = (
            self.output / f"{source.name}{endings.VIDEO['preview']}",
            self.output / f"{source.name}{endings.VIDEO['json']}",
        )
        each_frame, done = [name for name in formats if name not in _VIDEO_DEFAULT], 0
        with ExitStack() as stack:
            append = stack.enter_context(video.recording(preview, frames.fps)) if "preview" in formats else None
            lines = (
                stack.enter_context(stack.enter_context(files.atomic(records)).open("w")) if "json" in formats else None
            )
            predictions = stack.enter_context(closing(self._predictions(engine, frames)))
            try:
                for prediction in progress.track(predictions, frames.name, frames.count):
                    self._write(prediction, f"{source.name}/{prediction.scene.index:06d}", each_frame)
                    if append:
                        append(writers.preview.draw(prediction))
                    if lines:
                        print(
                            json.dumps({"frame": prediction.scene.index, **writers.records.record(prediction)}),
                            file=lines,
                        )
                    done += 1
            except KeyboardInterrupt:
                if not (frames.live and done):  # Ctrl-C is how a camera's recording ends
                    raise
        if frames.count and done < 0.95 * frames.count:
            log.warning("%s: only %d of its %d frames could be read", frames.name, done, frames.count)
        return preview if append else records if lines else self.output / source.name
