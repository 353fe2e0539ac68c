"""Make a trained panolite checkpoint the built-in model.

python tools/ship_panolite.py runs/panolite/last.pt
"""

import sys

from panoexport import export, models
from panoexport.runtime import Engine, files
from panoexport.runtime.evaluation import checks


def main(checkpoint: str) -> None:
    model = models.load(checkpoint, "panolite")
    models.save(model, models.checkpoints.BUILTIN_CHECKPOINT, half=True)
    graph, _ = export.checked_graph(model, model.card())
    export.passes.pack(graph.model)
    eager = Engine(models.TorchBackend(model.network, graph.card, models.choose_device("cpu")))
    print(checks.require_match(graph.run(), eager))
    files.write_bytes(files.BUILTIN_ONNX, graph.to_bytes())


if __name__ == "__main__":
    main(*sys.argv[1:])
