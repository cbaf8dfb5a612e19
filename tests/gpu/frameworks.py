"""frameworks.py torch|cupy|jax [CAP_MIB]: compute on the GPU; and under a cap, fill that.

The framework must be told the cap as the GPU's size, raise its own out-of-memory error before it
passes the cap, and work again once the memory is free.  Exits with 77 if it is not installed or
finds no GPU.
"""

import gc
import importlib
import sys

MIB = 1 << 20
PIECE_MIB = 256
FLOATS = PIECE_MIB * MIB // 4


class Torch:
    def __init__(self, torch):
        self.torch = torch

    def has_gpu(self):
        return self.torch.cuda.is_available() and self.torch.version.cuda is not None

    def total_bytes(self):
        return self.torch.cuda.mem_get_info()[1]

    def ones(self):
        return self.torch.ones(FLOATS, dtype=self.torch.float32, device="cuda")

    def is_out_of_memory(self, error):
        return "out of memory" in str(error)


class Cupy:
    def __init__(self, cupy):
        self.cupy = cupy

    def has_gpu(self):
        return self.cupy.cuda.is_available()

    def total_bytes(self):
        return self.cupy.cuda.runtime.memGetInfo()[1]

    def ones(self):
        return self.cupy.ones(FLOATS, dtype="float32")

    def is_out_of_memory(self, error):
        return isinstance(error, self.cupy.cuda.memory.OutOfMemoryError)


class Jax:
    """It takes three quarters of what it is told at once, so it is its own pool that runs out."""

    def __init__(self, jax):
        self.jax = jax

    def has_gpu(self):
        return self.jax.default_backend() == "gpu"

    def total_bytes(self):
        return self.jax.devices()[0].memory_stats()["bytes_limit"]

    def ones(self):
        return importlib.import_module("jax.numpy").ones(FLOATS, dtype="float32").block_until_ready()

    def is_out_of_memory(self, error):
        return "RESOURCE_EXHAUSTED" in str(error)


def skip(reason):
    print(reason)
    sys.exit(77)


def compute(framework):
    total = float(framework.ones()[:1000].sum())
    if total != 1000:
        sys.exit(f"a sum of 1000 ones gave {total}")


def fill(framework, cap_mib):
    """Returns how many MiB it held when it was refused."""
    pieces = []
    try:
        while len(pieces) * PIECE_MIB <= cap_mib:
            pieces.append(framework.ones())
    except Exception as error:
        if not framework.is_out_of_memory(error):
            raise
        return len(pieces) * PIECE_MIB
    sys.exit(f"it took {len(pieces) * PIECE_MIB} MiB under a cap of {cap_mib}")


def main(name, cap=None):
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        skip(f"{error.name} is not installed")
    framework = {"torch": Torch, "cupy": Cupy, "jax": Jax}[name](module)
    if not framework.has_gpu():
        skip(f"{name} {module.__version__} finds no CUDA device")
    compute(framework)
    if cap is None:
        return

    cap_mib, told_mib = int(cap), framework.total_bytes() // MIB
    held_mib = fill(framework, cap_mib)
    if held_mib < cap_mib // 2:
        sys.exit(f"it was refused at {held_mib} MiB, under a cap of {cap_mib}")
    if told_mib > cap_mib:
        sys.exit(f"it was told of {told_mib} MiB, under a cap of {cap_mib}")
    gc.collect()
    compute(framework)
    print(f"held {held_mib} of {cap_mib} MiB, and went on after a refusal ({module.__version__})")


if __name__ == "__main__":
    main(*sys.argv[1:])
