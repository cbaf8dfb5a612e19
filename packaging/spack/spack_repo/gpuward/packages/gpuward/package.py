from pathlib import Path
from typing import List

from spack_repo.builtin.build_systems.cmake import CMakePackage

from spack.package import *

# The names that GPUWARD_WITHOUT takes.
PARTS = ("hdf5", "man", "spank", "top", "topology")


class Gpuward(CMakePackage):
    """Measure a job's GPU energy, CPU, memory and I/O, keep jobs off broken or busy GPUs, cap
    each job's GPU memory, and check Slurm's configuration."""

    # The clone that this file is in.
    git = Path(__file__).resolve().parents[6].as_uri()

    license("MIT")

    version("main", branch="main")

    variant("hdf5", default=False, description="Import and export Slurm's HDF5 profiles")
    variant("man", default=True, description="Build the man pages")
    variant("spank", default=False, description="Build the plugin for Slurm")
    variant("top", default=True, description="Build the full screen of 'gpuward top'")
    variant("topology", default=True, description="Read a machine's topology through hwloc")

    requires("platform=linux")

    depends_on("c", type="build")
    depends_on("cmake@3.16:", type="build")
    depends_on("jansson")
    depends_on("zlib-api")
    depends_on("hdf5~mpi", when="+hdf5")
    depends_on("scdoc", type="build", when="+man")
    depends_on("slurm", when="+spank")
    depends_on("ncurses", when="+top")
    depends_on("hwloc@2:", when="+topology")

    def cmake_args(self) -> List[str]:
        left_out = [part for part in PARTS if self.spec.satisfies(f"~{part}")]
        args = [self.define("GPUWARD_WITHOUT", ",".join(left_out))]
        if self.spec.satisfies("+spank"):
            args.append(self.define("SLURM_INCLUDE_DIR", self.spec["slurm"].prefix.include))
        return args
