"""The weights that a run starts from."""

import re
from dataclasses import replace

from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import nn

from panoexport import models
from panoexport.models.networks.panobase import Dinov2
from panoexport.runtime import InputError, PanoexportError
from panoexport.runtime.errors import first_line

SCRATCH, IMAGENET = "scratch", "imagenet"


def starting_model(arch: str, options: dict[str, int], init: str, convolutions_only: bool) -> models.Model:
    """`init` is "scratch", "imagenet" or a checkpoint."""
    if init in (SCRATCH, IMAGENET):
        if convolutions_only:
            raise InputError("--convolutions-only needs a checkpoint as --init")
        model = models.create(arch, **options)
        if init == IMAGENET:
            _load_backbone(model)
        return model

    trained = models.load(init, arch)
    model = models.create(arch, **{**trained.options, **options})
    given, fresh = trained.network.state_dict(), model.network.state_dict()
    if convolutions_only:
        kept = _plain_convolutions(model.network)
        state = {
            key: given.get(key, value) if key.rpartition(".")[0] in kept else value for key, value in fresh.items()
        }
    else:
        adds_error_head = model.options.get("error_head") and not trained.options.get("error_head")
        state = fresh | given if adds_error_head else given
    if {key: value.shape for key, value in state.items()} != {key: value.shape for key, value in fresh.items()}:
        raise InputError(f"{init} was built with {trained.options}, and its weights do not fit {model.options}")
    model.network.load_state_dict(state)
    return replace(model, trained_on=trained.trained_on)


def _plain_convolutions(network: nn.Module) -> set[str]:
    """The names of the convolutions outside the attention blocks."""
    return {
        name
        for name, module in network.named_modules()
        if isinstance(module, nn.Conv2d | nn.ConvTranspose2d) and "dwconv" not in name
    }


def _load_backbone(model: models.Model) -> None:
    repository = models.architecture(model.name).imagenet
    if repository is None:
        raise InputError(f"{model.name} has no pretrained backbone; start from scratch or from a checkpoint")
    try:
        weights = load_file(hf_hub_download(repository, "model.safetensors"))
    except Exception as error:  # the hub's client has no common base for network failures
        raise PanoexportError(
            f"could not fetch {repository} from Hugging Face ({first_line(error)}); try again, or --init scratch"
        ) from error
    encoder = next(module for name, module in model.network.named_modules() if name.endswith("encoder"))
    if isinstance(encoder, Dinov2):
        encoder.load_published(weights)
    else:  # a ResNet, whose wrapping convolutions have a ".1" that torchvision's names lack
        encoder.load_state_dict({key: weights[re.sub(r"(conv\d)\.1", r"\1", key)] for key in encoder.state_dict()})
