"""`Engine`: frames in, scenes out."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import files, model_files, streaming
from .backends import Backend, Outputs, open_backend
from .errors import PanoexportError
from .inputs.pictures import FieldOfView, Picture
from .preprocess import Prepared, Request, prepare
from .scene import Scene

Up = ArrayLike | str | None


class Engine:
    """Serves an ONNX file, a TensorRT engine or "panolite", with the preprocessing on its card.

    It may be called from any thread. Results belong to the caller: a later call never changes them.

    Args:
        device: "auto", "cpu" or "cuda[:N]". Asking for CUDA gets it or raises.

    Attributes:
        card: the model's card.
        device: where it runs, "cpu" or "cuda:N".
        library: what runs it, with its version.
    """

    def __init__(self, model: files.PathLike | Backend, device: str = "auto") -> None:
        backend = model if isinstance(model, Backend) else open_backend(model_files.model_path(model), device)
        self.card, self.device, self.library = backend.card, backend.device, backend.library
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
    ) -> Scene | list[Scene]:
        """Run one frame, or a list of any length.

        Args:
            frames: uint8 [H, W, 3] on the host or a GPU, a path, or a `Picture`.
            camera_height: metres above the floor. Without it, results are relative.
            up: the world's up in the camera's frame, or "auto" to estimate it from the picture. By
                default an array is taken as level, and a file's pose tags are used.
            bgr: arrays are in OpenCV's channel order.
            fov: degrees across, or (across, down), of a picture that is not the whole sphere.
        """
        many = isinstance(frames, list | tuple)
        started = self._begin(enumerate(frames if many else [frames]), Request(camera_height, up, bgr, fov))
        scenes = [scene for finish in started for scene in finish()]
        return scenes if many else scenes[0]

    def raw(self, frames: Any, **options: Any) -> dict[str, NDArray]:
        """The network's own outputs by name, with a batch axis. Takes what a call takes."""
        scenes = self(list(frames) if isinstance(frames, list | tuple) else [frames], **options)
        return {name: np.array([scene.outputs[name] for scene in scenes]) for name in self.card.outputs}

    def stream(
        self, frames: Iterable[Any], camera_height: float | None = None, *, drop_stale: bool = False, **options: Any
    ) -> Iterator[Scene]:
        """Scenes in order, while another thread draws and uploads the next frames.

        A source may reuse its buffer. Yield `Picture(frame, up=...)` to give each frame its own `up`.

        Args:
            drop_stale: for a live camera. Always take the newest frame; `Scene.index` says which it was.
        """
        request = Request(camera_height, **options)
        # A frame that waits, for its turn or for the rest of its batch, must outlive the source's buffer.
        numbered = enumerate(map(_snapshot, frames) if drop_stale or self.card.batch > 1 else frames)
        if drop_stale:
            newest = streaming.prefetch(numbered, depth=1, drop=True)
            return (scene for item in newest for finish in self._begin([item], request) for scene in finish())
        return (scene for scenes in streaming.overlapped(self._begin(numbered, request)) for scene in scenes)

    def _begin(self, frames: Iterable[tuple[int, Any]], request: Request) -> Iterator[Callable[[], list[Scene]]]:
        """Submit a batch each time this is advanced, and yield the function that finishes it."""
        prepared = ((n, prepare(frame, self.card, request, self.device)) for n, frame in frames)
        while batch := list(islice(prepared, self.card.batch)):
            yield self._submit(batch, request.camera_height)

    def _submit(self, batch: Sequence[tuple[int, Prepared]], height: float | None) -> Callable[[], list[Scene]]:
        result = self.backend.submit([item.frame for _, item in batch], [item.rotation for _, item in batch])
        facts = [(item.up, item.window, index) for index, item in batch]

        def finish() -> list[Scene]:
            outputs = self._checked(result())
            rows = ({name: value[n] for name, value in outputs.items()} for n in range(len(facts)))
            return [
                Scene(self.card, row, None if height is None else float(height), *each)
                for row, each in zip(rows, facts)
            ]

        return finish

    def _checked(self, outputs: Outputs) -> Outputs:
        for name, value in outputs.items():
            if not np.isfinite(value).all():
                hint = "" if self.card.precision == "fp32" else f"; {self.card.precision} may overflow, so try FP32"
                raise PanoexportError(f"the network's `{name}` output holds NaN or infinity{hint}")
        return outputs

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


def _snapshot(frame: Any) -> Any:
    """A frame that its source can no longer change, on the device where it was."""
    if isinstance(frame, Picture):
        return Picture(_snapshot(frame.pixels), copy.copy(frame.up), frame.window, frame.bgr)
    if hasattr(frame, "clone"):  # torch
        return frame.clone()
    return frame.copy() if hasattr(frame, "copy") else frame
