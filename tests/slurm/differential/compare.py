"""Give mutated files to lint and to the daemons, and fail if they disagree.

usage: compare.py CLUSTER RELEASE FIRST_SEED COUNT
"""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from daemons import HARDWARE, NO_LIBRARY, Daemons
from mutate import BASES, Files, Mutant

# The files may be right although the daemons stop, since the cause lies on this machine.  Each
# such miss is counted under its cause, which the daemons' own words decide.
LOCAL_CAUSES = {
    "a device file": r"Waiting for gres.conf file|can't stat gres.conf file",
    "a GPU or library for AutoDetect": f"System GPU detection failed|{NO_LIBRARY}",
    "a program": r"Invalid (Prolog|Epilog)Slurmctld",
    "the space for TmpDisk": r"Low TmpDisk",
    "an optional plugin": r"Dlopen of plugin file failed|context for (\w+/)?(cncu|cray_aries|hdf5|kafka|lua)\b",
}
OWN_PLUGIN = r"(?:\S+/)?(\S+) does not come with Slurm"

# Lint also gives an error where the daemons run but jobs fail.  A job must then prove it.
# Each row has lint's words, a command that takes what they capture, and Slurm's words.
JOBS = [
    (r"Without RealMemory", "sbatch --mem=100 --wrap=:", r"Memory specification can not be satisfied"),
    (r"GresTypes lacks (\S+),", "sbatch --gres={}:1 --wrap=:", r"Invalid generic resource"),
    (r"GresTypes spells it (\S+),", "sbatch --gres={}:1 --wrap=:", r"Invalid generic resource|not available"),
    (r"so srun fails", "srun --test-only true", r"(?i)cannot create .*context for"),
]

Finding = dict[str, str]


class Trial(NamedTuple):
    verdict: str  # of the daemons
    outcome: str  # of comparing lint with that
    errors: list[str]
    complaints: list[str]


def lint(daemons: Daemons, release: str, machine: str) -> list[Finding]:
    """Return lint's findings.  It is told the hardware of each node that got a slurmd."""
    command = ["gpuward", "lint", "--json", "--slurm-version", release, str(daemons.folder / "etc")]
    if daemons.names:
        daemons.write("hardware", [f"NodeName={name} {machine}" for name in daemons.names])
        command += ["--hardware", str(daemons.folder / "hardware")]
    done = subprocess.run(command, capture_output=True, check=False)
    assert done.returncode in (0, 1), done
    return json.loads(done.stdout)["findings"]


def job_fails(daemons: Daemons, error: Finding) -> bool:
    for claim, template, message in JOBS:
        if (match := re.search(claim, error["text"])) and daemons.names:
            program, *options = template.format(*match.groups()).split()
            node = daemons.ask("scontrol", "show", "hostnames", error["nodes"] or daemons.names[0]).split()[0]
            for partition in daemons.ask("sinfo", "-aNho", "%R", "-n", node).split()[:1]:
                options[:0] = ["-p", partition, "-w", node]
            return bool(re.search(message, daemons.ask(program, *options, conf="etc/slurm.conf")))
    return False


def compare(daemons: Daemons, verdict: str, findings: list[Finding], complaints: str) -> str:
    errors = [found for found in findings if found["severity"] == "error"]
    if verdict == "accepted" and errors:
        if all(job_fails(daemons, error) for error in errors):
            return "agreed: a job fails"
        return "DISAGREED: a false error"
    if verdict == "accepted" or errors:
        return "agreed"
    for cause, pattern in LOCAL_CAUSES.items():
        if re.search(pattern, complaints):
            return "missed: this machine lacks " + cause
    for found in findings:
        if (own := re.match(OWN_PLUGIN, found["text"])) and own[1] in complaints:
            return "missed: this machine lacks a plugin that lint notes as the site's own"
    return "DISAGREED: a missed error"


def run_trial(cluster: Path, release: str, machine: str, files: Files, usual: set[str]) -> Trial:
    """Judge the files.  The daemons' `usual` complaints explain nothing, and are dropped."""
    daemons = Daemons(cluster, files)
    try:
        verdict = daemons.judge()
        findings = lint(daemons, release, machine)
        complaints = [line for line in daemons.complaints() if line not in usual]
        errors = [f"lint: {found['id']} {found['text']}" for found in findings if found["severity"] == "error"]
        return Trial(verdict, compare(daemons, verdict, findings, "\n".join(complaints)), errors, complaints)
    finally:
        daemons.stop()


def main(cluster: Path, release: str, seeds: range) -> int:
    probed = subprocess.check_output(["slurmd", "-C"], env={**os.environ, **HARDWARE}, text=True)
    machine = probed.splitlines()[0].split(" ", 1)[1]
    counts: Counter[str] = Counter()
    usual: set[str] = set()

    for name, files in BASES.items():
        trial = run_trial(cluster, release, machine, files, usual)
        assert (trial.verdict, trial.outcome) == ("accepted", "agreed"), (name, trial)
        usual.update(trial.complaints)
    for seed in seeds:
        mutant = Mutant(seed)
        trial = run_trial(cluster, release, machine, mutant.files, usual)
        counts.update(["trials", trial.verdict, trial.outcome])
        if not trial.outcome.startswith("agreed"):
            title = f"seed {seed}, {mutant.base}, {trial.verdict}, {trial.outcome}"
            print(title, *mutant.changes(), *trial.errors, *trial.complaints[-5:], sep="\n    ", flush=True)
    for name, count in sorted(counts.items()):
        print(f"{name}: {count}")
    return int(any(name.startswith("DISAGREED") for name in counts))


if __name__ == "__main__":
    first = int(sys.argv[3])
    sys.exit(main(Path(sys.argv[1]), sys.argv[2], range(first, first + int(sys.argv[4]))))
