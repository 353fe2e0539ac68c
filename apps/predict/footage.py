"""From a video file or a camera to its results."""

import json
from collections import deque
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing
from pathlib import Path

from panoexport.runtime import (
    Engine,
    PanoexportError,
    Picture,
    Scene,
    endings,
    files,
    preprocess,
    progress,
    streaming,
    writers,
)
from panoexport.runtime.inputs.video import Video, is_pipeline
from panoexport.runtime.results import Draft, ResultFolder
from panoexport.runtime.writers import movie

from .options import Options, digest, source_state
from .outcomes import Outcome, Status
from .sources import Kind, Source

_DEFAULT_FORMATS = "json", "preview"
#: The formats that have one line for each frame.
_LINES = {"json": writers.records.record, "scan": writers.scan.record}

Sink = Callable[[writers.Prediction], None]


def open_video(source: Source, options: Options, engine: Engine, colour_width: int) -> Video:
    """Its frames are no larger than the network and the formats with colour need."""
    origin: Path | int | str = Path(source.origin)
    if source.kind is Kind.CAMERA:
        origin = source.origin if is_pipeline(source.origin) else int(source.origin.removeprefix("camera:"))
    needed = preprocess.decoding_width(engine.card)
    return Video(origin, options.fov, width=needed and max(needed, colour_width), lenses=engine.lenses)


def predict_video(source: Source, options: Options, folder: ResultFolder, engine: Engine) -> Outcome:
    """A file that is cut short or damaged gives no results. A camera's are kept, however it stops."""
    is_live = source.kind is Kind.CAMERA
    key = digest(options.settings_digest(engine.card), source.origin if is_live else source_state(source.origin))
    result = folder.result(source.name)
    wanted = options.formats or _DEFAULT_FORMATS
    whole = {} if is_live else result.whole_formats(key)
    missing = [name for name in wanted if name not in whole]
    if not missing:
        return Outcome.of(source, result.base, result.receipt, wanted, Status.UP_TO_DATE)

    # Never less than the default formats take, so that lines written by different runs are of the same pixels.
    colour_width = max(writers.FORMATS[name].colour_width for name in (*missing, *_DEFAULT_FORMATS))
    video = open_video(source, options, engine, colour_width)
    count, unusable, is_relative, stopped_by = 0, 0, False, None
    with folder.draft(result, key) as draft:
        with ExitStack() as stack:
            sinks = [_open_sink(name, draft, result.base if is_live else None, video.fps, stack) for name in missing]
            predictions = stack.enter_context(closing(_predictions(video, source, options, engine)))
            try:
                for prediction in progress.track(predictions, video.name, video.count):
                    for sink in sinks:
                        sink(prediction)
                    count += 1
                    unusable += not prediction.scene.usable
                    is_relative |= prediction.scene.usable and not prediction.scene.metric
            except (KeyboardInterrupt, PanoexportError) as error:
                if not (is_live and count):
                    raise
                stopped_by = error
        note = f"{unusable} of its {count} frames cannot be measured" if unusable else None
        facts = {"source": source.label, "usable": unusable < count, "note": note, "is_relative": is_relative}
        receipt = draft.commit(facts)
    if isinstance(stopped_by, PanoexportError):  # Ctrl-C is the usual end of a recording
        raise stopped_by
    return Outcome.of(source, result.base, receipt, wanted, Status.DONE)


def _predictions(
    video: Video, source: Source, options: Options, engine: Engine
) -> Generator[writers.Prediction, None, None]:
    def paired(scene: Scene, picture: Picture) -> writers.Prediction:
        return writers.Prediction(scene, picture, options.shape, source.label, options.recorded)

    call_options = {**options.call_options(), "smooth": options.smooth}
    if video.live:
        tracker = engine.tracker(options.camera_height, **call_options)
        for index, picture in streaming.prefetch(enumerate(video), depth=1, drop=True):
            scene = tracker(picture)
            scene.index = index
            yield paired(scene, picture)
        return

    in_flight: deque[Picture] = deque()

    def remember(picture: Picture) -> Picture:
        in_flight.append(picture)
        return picture

    for scene in engine.stream(map(remember, video), options.camera_height, **call_options):
        yield paired(scene, in_flight.popleft())


def _open_sink(name: str, draft: Draft, live_base: str | None, fps: float, stack: ExitStack) -> Sink:
    """The function that adds a frame to one format. A camera's frames appear at once, under `live_base`."""
    draft.begin(name)
    if name == "preview":
        append = stack.enter_context(movie.recording(draft.path(name, endings.VIDEO[name]), fps))
        return lambda prediction: append(writers.preview.draw(prediction))

    if name in _LINES:
        lines = stack.enter_context(open(draft.path(name, endings.VIDEO[name]), "w"))  # noqa: SIM115

        def add_line(prediction: writers.Prediction) -> None:
            print(json.dumps({"frame": prediction.scene.index, **_LINES[name](prediction)}), file=lines)

        return add_line

    def add_files(prediction: writers.Prediction) -> None:
        if not prediction.scene.usable:
            return
        stem = f"{prediction.scene.index:06d}"
        for ending, data in writers.encode_files(name, prediction, stem).items():
            if live_base is None:
                draft.write(name, f"/{stem}{ending}", data)
            else:
                files.write_bytes(f"{live_base}/{stem}{ending}", data)

    return add_files
