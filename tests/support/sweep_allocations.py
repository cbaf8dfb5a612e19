"""sweep_allocations.py LIBRARY COMMAND...: run COMMAND many times, with allocations that fail.

LIBRARY is built from fail_allocation.c.  Each run starts in an empty folder, which is also its
$TMPDIR.  It must do just what a clean run does, or else fail with a message and leave nothing.

The allocations tried are the first from each chain of callers, thinned evenly to 30.  Each fails
once alone, and once with all that follow.  $GPUWARD_TEST_ALLOCATIONS gives another number than 30,
or is "all" for every allocation.
"""
import collections
import os
import shutil
import subprocess
import sys

Result = collections.namedtuple("Result", "status stdout stderr files")

library, command = sys.argv[1], sys.argv[2:]
folder = os.path.abspath("sweep")


def files_below(top):
    """Return the bytes of each file below `top` by its path, with None for a folder."""
    found = {}
    for parent, folders, files in os.walk(top):
        for name in folders:
            found[os.path.join(parent, name)] = None
        for name in files:
            with open(os.path.join(parent, name), "rb") as file:
                found[file.name] = file.read()
    return found


def run(**variables):
    # An arena abandons its work by longjmp(), so leaks are expected.  They also take long to find.
    asan = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0:detect_leaks=0"
    environment = dict(os.environ, LD_PRELOAD=library, ASAN_OPTIONS=asan, TMPDIR=folder, **variables)
    os.mkdir(folder)
    done = subprocess.run(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE, timeout=60)
    files = files_below(folder)
    shutil.rmtree(folder)
    return Result(done.returncode, done.stdout, done.stderr, files)


def choose(callers):
    """Return the numbers of the allocations to fail, given a hash of each one's callers."""
    most = os.environ.get("GPUWARD_TEST_ALLOCATIONS", "30")
    if most == "all":
        return range(1, len(callers) + 1)
    first = {}
    for number, chain in enumerate(callers, 1):
        first.setdefault(chain, number)
    numbers = sorted(first.values())
    count = min(int(most), len(numbers))
    return [numbers[i * (len(numbers) - 1) // max(count - 1, 1)] for i in range(count)]


def fault_of(result, clean):
    """Say what is wrong with a result that differs from the clean one, or return None."""
    if result.status < 0 or b"Sanitizer" in result.stderr:
        return "it crashed"
    if result.status == 0:
        return "it succeeded with another result"
    if result.stdout:
        return "it failed, but printed a result"
    if result.files:
        return "it failed, but left " + " ".join(os.path.relpath(f, folder) for f in result.files)
    if not any(words in result.stderr for words in (b"allocate memory", b"out of memory")):
        return "it failed without saying that memory ran out"
    return None


clean = run(LIST_ALLOCATIONS=os.path.abspath("allocations"))
if not clean.stdout and not clean.files:
    sys.exit("the clean run gave no result: %r" % clean.stderr)
with open("allocations") as listing:
    chosen = choose(listing.read().split())

faults = failures = 0
for which in [pattern % number for number in chosen for pattern in ("%d", "%d+")]:
    result = run(FAIL_ALLOCATION=which)
    if result == clean:
        continue
    failures += 1
    fault = fault_of(result, clean)
    if fault:
        faults += 1
        print("FAIL_ALLOCATION=%s: %s (status %d): %r" % (which, fault, result.status, result.stderr[:200]))
if failures == 0:
    sys.exit("no allocation was made to fail")
sys.exit(faults > 0)
