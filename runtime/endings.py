"""How the files that we write beside a picture's name end."""

#: By the name that `--save` takes.
RESULTS = {
    "npy": ".depth.npy",
    "png": ".depth-mm.png",
    "relative-png": ".depth-relative.png",
    "json": ".json",
    "panoannotator": ".panoannotator.json",
    "ply": ".ply",
    "glb": ".glb",
    "svg": ".svg",
    "preview": ".preview.jpg",
}
VIDEO_PREVIEW, VIDEO_RECORDS = ".preview.mp4", ".jsonl"
ALL = (*RESULTS.values(), VIDEO_PREVIEW, VIDEO_RECORDS)
