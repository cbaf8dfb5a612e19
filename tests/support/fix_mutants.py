"""Apply each fix that lint offers for the differential test's mutants, and fail unless it ends its finding.

usage: PYTHONPATH=tests/slurm/differential fix_mutants.py RELEASE FIRST_SEED COUNT
"""

import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

from mutate import Mutant


def lint(files, release):
    for name, lines in files.items():
        Path(name).write_text("".join(line + "\n" for line in lines))
    command = ["gpuward", "lint", "--json", "--slurm-version", release, "slurm.conf"]
    done = subprocess.run(command, capture_output=True, check=False)
    assert done.returncode in (0, 1), done
    return json.loads(done.stdout)["findings"]


def mended(files, edits):
    files = {name: list(lines) for name, lines in files.items()}
    for edit in sorted(edits, key=lambda edit: -(edit["line"] or 0)):
        lines = files[Path(edit["file"]).name]
        if edit["line"] is None:
            lines.append(edit["text"])
        else:
            lines[edit["line"] - 1:edit["last_line"]] = edit["text"].splitlines()
    return files


def kind(finding):
    """Return what stays the same about a finding when its line moves."""
    return finding["id"], re.sub(r":\d+", "", finding["text"]), finding["source"]


def main(release, seeds):
    tried, wrong = Counter(), 0
    for seed in seeds:
        mutant = Mutant(seed)
        files = {**mutant.files, "slurm.conf": ["ClusterName=a", "SlurmctldHost=b", *mutant.files["slurm.conf"]]}
        before = lint(files, release)
        had_error = any(finding["severity"] == "error" for finding in before)
        for finding in before:
            if not finding["edits"] or any(re.search(r"<\w+>", edit["text"]) for edit in finding["edits"]):
                continue
            tried[finding["id"]] += 1
            after = lint(mended(files, finding["edits"]), release)
            # Another error can hide one, and so can a pair that was misread.
            may_uncover = had_error or finding["id"] == "R45"
            left = [new for new in after
                    if kind(new) == kind(finding) or (new["severity"] == "error" and not may_uncover)]
            if left:
                wrong += 1
                print(f"seed {seed}", *mutant.changes(), finding["text"], finding["edits"], *map(kind, left),
                      sep="\n    ")
    print(f"{sum(tried.values())} fixes of {len(tried)} rules tried, {wrong} wrong")
    return int(wrong > 0 or not tried)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], range(int(sys.argv[2]), int(sys.argv[2]) + int(sys.argv[3]))))
