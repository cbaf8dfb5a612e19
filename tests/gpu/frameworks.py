"""frameworks.py torch|cupy|jax WAY [CAP_MIB]: take a GPU's memory in that way, until a cap refuses.

The framework must be told the cap as the GPU's size, raise its own out-of-memory error before it
passes the cap, and work again once the memory is free.  With no cap, it takes a little in the same
way.  It exits with 77 if the framework is not installed.
"""

import gc
import importlib
import multiprocessing
import os
import sys
import tempfile
import time

MIB = 1 << 20
PIECE_MIB = 256
FLOATS = PIECE_MIB * MIB // 4
SEEN_S = 1.2  # for which a peak is held, so that a sampler reads it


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


def load(name):
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        skip(f"{error.name} is not installed")
    framework = {"torch": Torch, "cupy": Cupy, "jax": Jax}[name](module)
    framework.name, framework.version = name, module.__version__
    if not framework.has_gpu():
        sys.exit(f"{name} {module.__version__} finds no CUDA device")
    compute(framework)
    return framework


def compute(framework):
    total = float(framework.ones()[:1000].sum())
    if total != 1000:
        sys.exit(f"a sum of 1000 ones gave {total}")


def fill(framework, cap_mib, take=None, held_mib=0):
    """Returns how many MiB were held at the refusal, of which `held_mib` were held before."""
    pieces = []
    try:
        while held_mib <= (cap_mib or 2 * PIECE_MIB):
            pieces.append((take or framework.ones)())
            held_mib += PIECE_MIB
    except Exception as error:
        if not cap_mib or not framework.is_out_of_memory(error):
            raise
        time.sleep(SEEN_S)
        return held_mib
    if cap_mib:
        sys.exit(f"it took {held_mib} MiB under a cap of {cap_mib}")
    return held_mib


def graph(framework, cap_mib):
    """Each piece is allocated while a graph is captured, and is first written by its replay."""
    cuda = framework.torch.cuda

    def take():
        captured = cuda.CUDAGraph()
        with cuda.graph(captured):
            piece = framework.ones()
        captured.replay()
        if float(piece[:1000].sum()) != 1000:
            sys.exit("a graph's replay did not write its memory")
        return captured, piece

    return fill(framework, cap_mib, take)


def nccl(framework, cap_mib):
    """NCCL maps buffers of its own, which count too."""
    distributed = importlib.import_module("torch.distributed")
    with tempfile.TemporaryDirectory() as folder:
        distributed.init_process_group("nccl", f"file://{folder}/store", world_size=1, rank=0)
        distributed.all_reduce(framework.ones())
        held_mib = fill(framework, cap_mib)
        distributed.destroy_process_group()
    return held_mib


def fill_beside(name, cap_mib, held_mib, result):
    result.value = fill(load(name), cap_mib, held_mib=held_mib)


def pair(framework, cap_mib):
    """A second process gets only what the first has left."""
    pieces = [framework.ones() for _ in range(4)]
    context = multiprocessing.get_context("spawn")
    result = context.Value("i")
    second = context.Process(target=fill_beside, args=(framework.name, cap_mib, len(pieces) * PIECE_MIB, result))
    second.start()
    second.join()
    if second.exitcode != 0:
        sys.exit(f"the second process ended with status {second.exitcode}")
    return result.value


def fork(framework, cap_mib):
    """Children such as a data loader's neither free their parent's memory nor count it again."""
    pieces = [framework.ones() for _ in range(4)]
    release, hold = os.pipe()
    for stays in (False, True, True):
        if (child := os.fork()) == 0:
            os.close(hold)
            if stays:
                os.read(release, 1)
            os._exit(0)
        if not stays:
            os.waitpid(child, 0)
    held_mib = fill(framework, cap_mib, held_mib=len(pieces) * PIECE_MIB)
    os.close(hold)
    return held_mib


def main(name, way, cap="0"):
    framework, cap_mib = load(name), int(cap)
    told_mib = framework.total_bytes() // MIB
    held_mib = {"fill": fill, "graph": graph, "nccl": nccl, "pair": pair, "fork": fork}[way](framework, cap_mib)
    if held_mib < cap_mib // 2:
        sys.exit(f"it was refused at {held_mib} MiB, under a cap of {cap_mib}")
    if cap_mib and told_mib > cap_mib:
        sys.exit(f"it was told of {told_mib} MiB, under a cap of {cap_mib}")
    gc.collect()
    compute(framework)
    print(f"held {held_mib} MiB, and went on ({framework.version})")


if __name__ == "__main__":
    main(*sys.argv[1:])
