"""Whether ONNX Runtime's CUDA provider takes every node of a model, and agrees to capture it as a CUDA graph.

python benchmarks/placement.py MODEL.onnx...

It needs no GPU: the real provider plans each graph over stand-ins for NVIDIA's libraries, which accept every call
and compute nothing. Needs Linux, onnxruntime-gpu, a C compiler and binutils. Exits 1 if any model is refused.
"""

import ctypes
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from panoexport.runtime.backends.ort import cuda_provider, ort
from panoexport.runtime.errors import first_line

PROVIDER = Path(ort.__file__).parent / "capi/libonnxruntime_providers_cuda.so"
_CUDNN = "libcudnn.so.9"
_ALLOCATE = "(void **to, size_t size) { *to = calloc(size, 1); return 0; }"
_COPY = "(void *to, void *from, size_t size) { memmove(to, from, size); return 0; }"
#: The calls whose results the provider reads.
_BODIES = {
    **dict.fromkeys(("cudaMalloc", "cudaMallocHost", "cudaHostAlloc"), _ALLOCATE),
    **dict.fromkeys(("cudaMemcpy", "cudaMemcpyAsync"), _COPY),
    "cudnnCreate": "(long *handle) { *handle = 1; return 0; }",
    "cudnnDropoutGetStatesSize": "(void *handle, size_t *size) { *size = 256; return 0; }",
    "cudnnGetTensorNdDescriptor": "(void *of, int most, int *type, int *rank, int *sizes, int *strides) "
    "{ while (most--) sizes[most] = strides[most] = 0; return 0; }",
    "cudaGetDeviceCount": "(int *count) { *count = 1; return 0; }",
    "cudaGetDevice": "(int *device) { *device = 0; return 0; }",
}


def _output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def load_stand_ins(folder: Path) -> None:
    libraries = re.findall(r"NEEDED +(libcu\S+)", _output("objdump", "-p", PROVIDER))
    calls = re.findall(r"U (_*cu\w+)(?:@(\S+))?", _output("nm", "-D", "-u", PROVIDER))
    # cuDNN is opened by name when it is first needed, so its calls appear only as text.
    calls += [(name, _CUDNN) for name in set(re.findall(r"(?m)^cudnn[A-Z]\w+$", _output("strings", PROVIDER)))]
    for library in [*libraries, _CUDNN]:
        names = [name for name, owner in calls if (owner or "libcuda.so.1") == library]
        functions = [f"long {name}{_BODIES.get(name, '() { return 0; }')}" for name in names]
        (source := folder / "calls.c").write_text("\n".join(["#include <stdlib.h>", "#include <string.h>", *functions]))
        _output("cc", "-shared", "-fPIC", f"-Wl,-soname,{library},--default-symver", source, "-o", folder / library)
        ctypes.CDLL(str(folder / library))


def refusal(model: str) -> str | None:
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    try:
        provider = cuda_provider(0, enable_cuda_graph="1")
        ort.InferenceSession(model, options, providers=[provider], enable_fallback=False)
    except Exception as error:
        return first_line(error)
    return None


def main(*models: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        load_stand_ins(Path(folder))
    refusals = {model: refusal(model) for model in models}
    for model, reason in refusals.items():
        print(f"{model}: {reason or 'every node is on CUDA'}")
    raise SystemExit(any(refusals.values()))


if __name__ == "__main__":
    main(*sys.argv[1:])
