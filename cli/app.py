"""The `panoexport` group, and the one place where errors become a line on stderr."""

import logging
import os
import signal
import sys
from typing import Any

import click

from . import bench, convert, demo, info, lenses, mask, predict, ros, serve, train

_EXTRA_OF = {
    **dict.fromkeys(("onnx", "onnx_ir", "onnxscript", "polygraphy"), "build"),
    **dict.fromkeys(("safetensors", "torch"), "export"),
    **dict.fromkeys(("fastapi", "fastapi_offline", "prometheus_client", "starlette", "uvicorn"), "serve"),
    "cv2": "opencv",
    "ray": "ray",
    "rosbags": "bags",
    **dict.fromkeys(("huggingface_hub", "tensorboard"), "train"),
}
#: Commands whose own extra covers more than the module that happened to be missed first.
_EXTRA_FOR = {"onnx": "export", "train": "train", "eval": "train", "render": "train"}
_PREFIXES = {logging.WARNING: "Warning: ", logging.ERROR: "Error: "}


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from panoexport.runtime.progress import printable

        # Not click.echo, which writes past a progress bar instead of above it.
        print(_PREFIXES.get(record.levelno, "") + printable(record.getMessage()), file=sys.stderr, flush=True)


def _failure(message: str) -> click.ClickException:
    from panoexport.runtime.progress import printable

    return click.ClickException(printable(message))


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ModuleNotFoundError as error:
            module = (error.name or "").partition(".")[0]
            if module not in _EXTRA_OF:
                raise
            extra = _EXTRA_OF[module]
            if extra in ("build", "export"):
                extra = _EXTRA_FOR.get(ctx.invoked_subcommand or "", extra)
            raise click.ClickException(f'this needs {module}: pip install "panoexport[{extra}]"') from error
        except click.UsageError as error:
            error.ctx = None  # the cause alone, without the usage text
            raise
        except BrokenPipeError:
            raise
        except OSError as error:
            raise _failure(f"{error.filename}: {error.strerror}" if error.filename else str(error)) from error
        except Exception as error:
            runtime = sys.modules.get("panoexport.runtime")
            if runtime and isinstance(error, runtime.PanoexportError):
                raise _failure(str(error)) from error
            raise


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="panoexport")
def panoexport() -> None:
    """360-degree depth and room layout: checkpoint, ONNX, TensorRT, metres.

    MODEL is a checkpoint, an ONNX file, an engine, or `panolite`, the built-in model.
    """
    log = logging.getLogger("panoexport")
    log.handlers, log.propagate = [_Stderr()], False
    log.setLevel(logging.INFO)


for _module in (bench, convert, demo, info, lenses, mask, predict, ros, serve, train):
    for _command in _module.COMMANDS:
        panoexport.add_command(_command)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that scratch files are removed
    os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")  # decoding errors are reported by name instead
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    panoexport(prog_name="panoexport")
