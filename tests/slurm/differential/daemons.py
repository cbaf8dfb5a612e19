"""What the real slurmctld and slurmd make of a set of files.  This runs inside a test cluster."""

import os
import re
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

from mutate import Files

PORT = 16817
PATIENCE_SECONDS = 60
# slurmd takes this for the machine's shape.
HARDWARE = {"HWLOC_SYNTHETIC": "package:2 core:4 pu:2"}
NO_LIBRARY = r"[Cc]onfigured (?:to autodetect|with) (?:nvml|rsmi|oneAPI)"  # which Slurm logs as no error


class Stopped(Exception):
    """A daemon has exited, or has begun to wait for what will not come."""


class Daemons:
    """The daemons of one trial, with all their files in one folder."""

    def __init__(self, cluster: Path, files: Files) -> None:
        self.folder = cluster / "trial"
        self.names: list[str] = []  # of the controller's nodes
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        shutil.rmtree(self.folder, ignore_errors=True)
        for name in ("etc", "state", "log"):
            (self.folder / name).mkdir(parents=True)
        # What only says where things are on this machine is never mutated.
        fixed = [
            "ClusterName=trial",
            f"SlurmctldHost={socket.gethostname()}(127.0.0.1)",
            f"SlurmctldPort={PORT}",
            f"AuthInfo=socket={cluster}/run/munge.sock",
            f"StateSaveLocation={self.folder}/state",
            f"SlurmdSpoolDir={self.folder}/spool-%n",
            f"SlurmctldPidFile={self.folder}/slurmctld.pid",
            f"SlurmdPidFile={self.folder}/slurmd-%n.pid",
            f"JobCompLoc={self.folder}/jobs",
            "MailProg=/bin/true",
            "PrivateData=cloud",  # or 22.05 hides cloud nodes
        ]
        cgroup = re.findall(r"(?m)^(?:CgroupPlugin|IgnoreSystemd)=.*", (cluster / "etc/cgroup.conf").read_text())
        self.write("client.conf", fixed)
        self.write("etc/slurm.conf", fixed + files["slurm.conf"])
        self.write("etc/gres.conf", files["gres.conf"])
        self.write("etc/cgroup.conf", cgroup + files["cgroup.conf"])
        self.write("etc/job_container.conf", [f"BasePath={cluster}/containers", "AutoBasePath=true"])
        self.write("etc/topology.conf", ["SwitchName=top Nodes=n1"])

    def write(self, name: str, lines: list[str]) -> None:
        (self.folder / name).write_text("".join(line + "\n" for line in lines))

    def spawn(self, name: str, conf: str, *command: str) -> subprocess.Popen[bytes]:
        with open(self.folder / "log" / name, "wb") as log:
            return subprocess.Popen(
                command,
                env={**os.environ, **HARDWARE, "SLURM_CONF": str(self.folder / conf)},
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def log(self, name: str) -> str:
        return (self.folder / "log" / name).read_text(errors="replace")

    def complaints(self) -> list[str]:
        """Return the errors that the daemons logged, each once and without its time."""
        logs = "".join(self.log(name) for name in self.processes)
        return list(dict.fromkeys(re.findall(rf"(?:error: |fatal: |{NO_LIBRARY}).*", logs)))

    def check_alive(self) -> None:
        for name, process in self.processes.items():
            # Such a slurmd gives up after 20 seconds.
            if process.poll() is not None or "Waiting for gres.conf file" in self.log(name):
                raise Stopped(name)

    def wait_until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            self.check_alive()
            if time.monotonic() > deadline:
                raise TimeoutError
            time.sleep(0.01)

    def ask(self, *command: str, conf: str = "client.conf") -> str:
        """Run a client.  It would go on trying for long after the controller has gone."""
        client = self.spawn("client", conf, *command)
        try:
            self.wait_until(lambda: client.poll() is not None)
        finally:
            client.kill()
            client.wait()
        return self.log("client")

    def nodes(self) -> dict[str, str]:
        """Return each node's line of scontrol, by its name."""
        while True:
            answer = self.ask("scontrol", "--all", "--future", "--oneliner", "show", "node")
            if "NodeName=" in answer or "No nodes in the system" in answer:
                return {line[1]: line[0] for line in re.finditer(r"(?m)^NodeName=(\S*).*", answer)}
            self.check_alive()

    def all_registered(self) -> bool:
        return not any("SlurmdStartTime=None" in line for line in self.nodes().values())

    def judge(self) -> str:
        """Start the daemons, and return "refused", "hung", "drained" or "accepted"."""
        try:
            self.processes["slurmctld"] = self.spawn("slurmctld", "etc/slurm.conf", "slurmctld", "-Dcv")
            self.wait_until(lambda: "Running as primary" in self.log("slurmctld"))
            self.names = list(self.nodes())
            for index, node in enumerate(self.names):
                name = f"slurmd-{index}"
                (self.folder / f"spool-{node}").mkdir(parents=True, exist_ok=True)
                self.processes[name] = self.spawn(name, "etc/slurm.conf", "slurmd", "-Dv", "-N", node)
                self.wait_until(lambda name=name: "slurmd started on" in self.log(name))
            self.wait_until(self.all_registered)
            states = "\n".join(self.nodes().values())
            self.check_alive()
        except Stopped:
            return "refused"
        except TimeoutError:
            return "hung"
        asked_for = re.search(r"(?im)^NodeName.*State=DRAIN", (self.folder / "etc/slurm.conf").read_text())
        if "INVALID_REG" in states or ("DRAIN" in states and not asked_for):
            return "drained"
        return "accepted"

    def stop(self) -> None:
        for process in self.processes.values():
            try:
                os.killpg(process.pid, signal.SIGKILL)
            except ProcessLookupError:
                pass
            process.wait()
