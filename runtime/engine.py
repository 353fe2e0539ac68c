"""`Engine`: frames in, scenes out."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count, islice
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import files, model_files, streaming
from .backends import Backend, DeviceArray, Outputs, open_backend
from .errors import InputError, PanoexportError
from .inputs.decoding import Bytes
from .inputs.lenses import Lenses
from .inputs.masks import MaskSource
from .inputs.pictures import FieldOfView, Picture, decode_picture, read_picture
from .preprocess import Prepared, Request, decoding_width, lenses_for, prepare
from .scene import Scene
from .tracking import CameraState

Up = ArrayLike | str | None
#: Waits for a batch that has been submitted, and gives its scenes.
Finish = Callable[[], list[Scene]]


class Engine:
    """Serves an ONNX file, a TensorRT engine or "panolite", with the preprocessing on its card.

    It may be called from any thread. Results belong to the caller: a later call never changes them.

    Args:
        device: "auto", "cpu" or "cuda[:N]". Asking for CUDA gets it or raises.
        lenses: a calibration file, if frames come raw from a fisheye camera.
        threads: how many a network on the CPU may use; by default one for each core.

    Attributes:
        card: the model's card.
        device: where it runs, "cpu" or "cuda:N".
        library: what runs it, with its version.
        lenses: what raw frames come from, as stated or as built into the model; None if frames are panoramas.
    """

    def __init__(
        self,
        model: files.PathLike | Backend,
        device: str = "auto",
        *,
        lenses: Lenses | files.PathLike | None = None,
        threads: int | None = None,
    ) -> None:
        if threads is not None and not (isinstance(threads, int) and threads > 0):
            raise InputError(f"threads must be a positive whole number; got {threads!r}")
        stated = None if lenses is None else Lenses.read(lenses)
        backend = model if isinstance(model, Backend) else open_backend(model_files.model_path(model), device, threads)
        self.card, self.device, self.library = backend.card, backend.device, backend.library
        self.lenses = lenses_for(self.card, stated)
        self._backend: Backend | None = backend

    @property
    def backend(self) -> Backend:
        if self._backend is None:
            raise PanoexportError("this Engine is closed")
        return self._backend

    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, frames: list[Any], camera_height: float | None = ..., *, up: Up = ..., **options: Any
    ) -> list[Scene]: ...
    @overload
    def __call__(self, frames: Any, camera_height: float | None = ..., *, up: Up = ..., **options: Any) -> Scene: ...
    def __call__(  # type: ignore[misc]
        self,
        frames: Any,
        camera_height: float | None = None,
        *,
        up: Up = None,
        bgr: bool = False,
        fov: FieldOfView | None = None,
        mask: MaskSource | None = None,
        ceiling_height: float | None = None,
    ) -> Scene | list[Scene]:
        """Run one frame, or a list of any length.

        Args:
            frames: uint8 [H, W, 3] on the host or a GPU, a path, the bytes of a picture file, or a `Picture`.
            camera_height: metres above the floor. Without a height, results are relative.
            up: the world's up in the camera's frame, or "level". By default it is found from the picture.
            bgr: arrays are in OpenCV's channel order.
            fov: degrees across, or (across, down), of a picture that is not the whole sphere.
            mask: a file or an array that lies over the frame. Zero or transparent is unseen.
            ceiling_height: metres from floor to ceiling, in place of `camera_height`.
        """
        request = Request(camera_height, up, bgr, fov, mask, ceiling_height, self.lenses)
        scenes = self._run(enumerate(_listed(frames)), request)
        return scenes if isinstance(frames, list | tuple) else scenes[0]

    def raw(self, frames: Any, **options: Any) -> dict[str, NDArray]:
        """The network's own outputs by name, with a batch axis. Takes what a call takes, but never estimates up."""
        scenes = self._run(enumerate(_listed(frames)), Request(**options, lenses=self.lenses, checks=False))
        return {name: np.array([scene.outputs[name] for scene in scenes]) for name in self.card.outputs}

    def read(self, source: files.PathLike | Bytes, fov: FieldOfView | None = None, **options: Any) -> Picture:
        """Decode a file or its bytes as a call would: with this engine's lenses, and no larger than it needs.

        Args:
            options: as for `decode_picture`, such as a larger `width`.
        """
        options = {"width": decoding_width(self.card), "lenses": self.lenses, **options}
        if isinstance(source, Bytes):
            return decode_picture(source, fov, **options)
        return read_picture(source, fov, **options)

    def tracker(
        self, camera_height: float | None = None, *, smooth: bool = True, **options: Any
    ) -> Callable[[Any], Scene]:
        """A function to call with one camera's frames, in order. It remembers between them what `stream` does."""
        request = Request(camera_height, **options, lenses=self.lenses)
        camera, indices = CameraState(smooth), count()
        return lambda frame: self._run([(next(indices), frame)], request, camera)[0]

    def stream(
        self,
        frames: Iterable[Any],
        camera_height: float | None = None,
        *,
        drop_stale: bool = False,
        smooth: bool = True,
        **options: Any,
    ) -> Iterator[Scene]:
        """One camera's scenes in order, while another thread draws and uploads the next frames.

        A source may reuse its buffer. Yield `Picture(frame, up=..., time=...)` to give each frame its own.

        Args:
            drop_stale: for a live camera. Always take the newest frame; `Scene.index` says which it was.
            smooth: steady each scan and layout by the last few frames of the same place.
        """
        request = Request(camera_height, **options, lenses=self.lenses)
        camera = CameraState(smooth)
        # A frame that waits, for its turn or for the rest of its batch, must outlive the source's buffer.
        numbered = enumerate(map(_snapshot, frames) if drop_stale or self.card.batch > 1 else frames)
        if drop_stale:
            batches = (self._run([item], request, camera) for item in streaming.prefetch(numbered, depth=1, drop=True))
            return (scene for scenes in batches for scene in scenes)
        return (scene for scenes in streaming.overlapped(self._begin(numbered, request, camera)) for scene in scenes)

    def _run(
        self, frames: Iterable[tuple[int, Any]], request: Request, camera: CameraState | None = None
    ) -> list[Scene]:
        return [scene for finish in self._begin(frames, request, camera) for scene in finish()]

    def _begin(
        self, frames: Iterable[tuple[int, Any]], request: Request, camera: CameraState | None
    ) -> Iterator[Finish]:
        """Submit a batch each time this is advanced, and yield the function that finishes it."""
        prepared = ((index, self._prepare(frame, request, camera)) for index, frame in frames)
        while batch := list(islice(prepared, self.card.batch)):
            yield self._submit(batch, request, camera)

    def _prepare(self, frame: Any, request: Request, camera: CameraState | None) -> Prepared:
        prepared = prepare(frame, self.card, request, self.device, None if camera is None else camera.expected)
        if camera is not None and prepared.finding.next_frame is not None:
            camera.expected = prepared.finding.next_frame
        return prepared

    def _submit(self, batch: Sequence[tuple[int, Prepared]], request: Request, camera: CameraState | None) -> Finish:
        result = self.backend.submit([item.frame for _, item in batch], [item.rotation for _, item in batch])
        waiting = [(index, item.finding, item.time) for index, item in batch]  # not the frames, which may be large

        def finish() -> list[Scene]:
            outputs, scenes = result(), []
            for row, (index, finding, time) in enumerate(waiting):
                scene = Scene(
                    self.card,
                    {name: value[row] for name, value in outputs.items()},
                    request.camera_height,
                    ceiling_height=request.ceiling_height,
                    up=finding.up,
                    seen=finding.seen,
                    index=index,
                    time=time,
                    reason=finding.reason,
                )
                if scene.usable:
                    self._require_finite(scene.outputs)
                scenes.append(scene if camera is None else camera.follow(scene, finding.levelled))
            return scenes

        return finish

    def _require_finite(self, outputs: Outputs) -> None:
        for name, value in outputs.items():
            if not np.isfinite(value).all():
                hint = "" if self.card.precision == "fp32" else f"; {self.card.precision} may overflow, so try FP32"
                raise PanoexportError(f"the network's `{name}` output holds NaN or infinity{hint}")

    def close(self) -> None:
        """Free the model and its GPU memory. Scenes stay valid."""
        backend, self._backend = self._backend, None
        if backend is not None:
            backend.close()

    def __enter__(self) -> "Engine":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Engine({self.card.architecture}, {self.card.precision}, {self.library} on {self.device})"


def _listed(frames: Any) -> Sequence[Any]:
    return frames if isinstance(frames, list | tuple) else [frames]


def _snapshot(frame: Any) -> Any:
    """A frame that its source can no longer change, on the device where it was."""
    if isinstance(frame, Picture):
        return replace(frame, pixels=_snapshot(frame.pixels), up=copy.copy(frame.up))
    if isinstance(frame, Bytes):
        return bytes(frame)
    if hasattr(frame, "clone"):  # torch
        return frame.clone()
    if hasattr(frame, "copy"):
        return frame.copy()
    return DeviceArray(frame).snapshot() if DeviceArray.holds(frame) else frame
