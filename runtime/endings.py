"""How the files that we write beside a picture's name end."""

#: By the name that `--save` takes.
RESULTS = {
    "npy": ".depth.npy",
    "png": ".depth-mm.png",
    "relative-png": ".depth-relative.png",
    "json": ".json",
    "panoannotator": ".panoannotator.json",
    "scan": ".scan.json",
    "ply": ".ply",
    "cloud": ".cloud.ply",
    "glb": ".glb",
    "obj": ".obj",
    "mesh": ".mesh.glb",
    "mesh-obj": ".mesh.obj",
    "svg": ".svg",
    "dxf": ".dxf",
    "preview": ".preview.jpg",
}
#: The formats that give one file for a whole video.
VIDEO = {"json": ".jsonl", "scan": ".scan.jsonl", "preview": ".preview.mp4"}
_BESIDE_OBJ = ".obj.mtl", *(f".obj.{part}.jpg" for part in ("walls", "floor", "ceiling", "surface"))
ALL = (*RESULTS.values(), *VIDEO.values(), *_BESIDE_OBJ)
#: The depth maps that `train` takes for a picture's label, in order of preference.
DEPTH_LABELS = ".depth.npy", ".depth.exr", ".depth-mm.png", "_depth.npy", "_depth.exr", "_depth.png"
