#!/usr/bin/env python3
"""Write power logs in many forms from a known truth, and hold gpuward to it.

    power_logs.py check GPUWARD FIRST_SEED COUNT    prints each failure, and then the counts
    power_logs.py write SEED FILE                   prints what the log is

A log that says whose each row is, and when, must give its joules within 1%.  One that does not may be
refused instead, with a message that names the option, and must give its joules with that option.
"""
import collections
import gzip
import json
import math
import os
import random
import subprocess
import sys
import tempfile
import time

ZONE = "CET-1CEST,M3.5.0,M10.5.0/3"
# Ordinary mornings, a midnight, a new year, and both changes of the clock.
STARTS = [1776157200, 1783000000, 1776203940, 1798757940, 1774745940, 1792889940]


class Gpu:
    """Its power wanders slowly about a level of its own, and it heats up with it."""

    def __init__(self, rng, node, index, pace):
        self.index = index
        self.uuid = f"GPU-{rng.getrandbits(32):08x}-0000-4000-8000-{node:06d}{index:06d}"
        self.pci = f"00000000:{0x17 + 0x10 * index:02X}:00.0"
        self.level = rng.uniform(80, 280)
        self.waves = [(rng.uniform(0, 0.15), rng.uniform(30, 200) * pace, rng.uniform(0, 7)) for _ in range(2)]

    def watts(self, at):
        return self.level * (1 + sum(size * math.sin(math.tau * at / period + phase)
                                     for size, period, phase in self.waves))

    def joules(self, start, end):
        def until(at):
            return at - sum(size * period / math.tau * math.cos(math.tau * at / period + phase)
                            for size, period, phase in self.waves)
        return self.level * (until(end) - until(start))

    def celsius(self):
        return int(30 + self.level / 6)


def date(form, at):
    """Format a time as `date` does.  %L is its milliseconds, and %: its zone with a colon."""
    local = time.localtime(at)
    zone = time.strftime("%z", local)
    form = form.replace("%L", f"{int(at % 1 * 1000):03d}").replace("%:", f"{zone[:3]}:{zone[3:]}")
    return time.strftime(form.replace("%s", str(int(at))), local)


FINE_DATES = ["%s.%L000000", "%s%L", "%F %T.%L", "%FT%T,%L000000%:", "%F %T.%L000000%:"]
COARSE_DATES = ["%a %b %e %T %Z %Y", "%a %d %b %Y %I:%M:%S %p %Z", "%a %b %e %I:%M:%S %p %Z %Y", "%s", "%F %T",
                "%FT%T%:", "%a, %d %b %Y %T %z", "%Y%m%d_%H%M%S", "%F_%H-%M-%S", "%Y/%m/%d %T", "%d.%m.%Y %T"]


class Format:
    """A tool's output.  round() gives one round's lines from (GPU, time, watts) triples."""

    has_time = False  # of its own
    has_index = True
    has_uuid = False
    is_fine = True  # its times have fractions of a second
    header_each_round = False
    options = ()

    def __init__(self, rng):
        pass

    def header(self):
        return []


class Query(Format):
    def __init__(self, rng):
        self.has_time = rng.random() < 0.7
        self.has_index = rng.random() < 0.75
        self.has_uuid = rng.random() < 0.25
        self.units = rng.random() < 0.5
        self.fields = rng.sample(["name", "utilization.gpu", "memory.used", "temperature.gpu", "pstate"], 2)
        self.fields += [rng.choice(["power.draw", "power.draw.instant", "power.draw.average"])]
        self.fields += ["index"] * self.has_index + ["uuid"] * self.has_uuid
        rng.shuffle(self.fields)
        self.fields = ["timestamp"] * self.has_time + self.fields
        self.has_index |= self.has_uuid
        if rng.random() < 0.2:
            self.options = ("--columns", ",".join(self.fields))

    @staticmethod
    def unit(field):
        return {"power": "W", "utilization": "%", "memory": "MiB"}.get(field.split(".")[0])

    def header(self):
        if self.options:
            return []
        return [", ".join(f"{name} [{self.unit(name)}]" if self.unit(name) else name for name in self.fields)]

    def cell(self, field, gpu, at, watts):
        value = {"timestamp": date("%Y/%m/%d %T.%L", at), "index": gpu.index, "uuid": gpu.uuid, "pstate": "P0",
                 "name": "NVIDIA A100-SXM4-80GB", "utilization.gpu": int(watts / 4), "memory.used": 30511,
                 "temperature.gpu": gpu.celsius()}.get(field, f"{watts:.2f}")
        return f"{value} {self.unit(field)}" if self.units and self.unit(field) else str(value)

    def round(self, readings):
        return [", ".join(self.cell(field, *reading) for field in self.fields) for reading in readings]


class Own(Format):
    has_time = True

    def __init__(self, rng):
        self.separator = rng.choice([",", ", ", ";", "\t"])
        self.form = rng.choice(["%s.%L", "%F %T.%L", "%FT%T.%L%:"])
        self.power, self.scale = rng.choice([("power_w", 1), ("Power (W)", 1), ("gpu_power_draw", 1),
                                             ("power_mW", 1000), ("Power [kW]", 0.001)])
        self.names = [rng.choice(["time", "Timestamp", "datetime"]), rng.choice(["gpu_id", "GPU Index", "gpu"]),
                      self.power, "loss"]

    def header(self):
        return [self.separator.join(self.names)]

    def round(self, readings):
        return [self.separator.join([date(self.form, at), str(gpu.index), f"{watts * self.scale:.5f}", "0.25"])
                for gpu, at, watts in readings]


class Dmon(Format):
    is_fine = False

    def __init__(self, rng):
        self.names, self.units, self.form = rng.choice([
            ("#Date       Time        ", "#YYYYMMDD   HH:MM:SS    ", " %Y%m%d   %T    "), ("# ", "# ", "  ")])
        self.has_time = "%" in self.form

    def header(self):
        return [self.names + "gpu    pwr  gtemp  mtemp     sm    mem   mclk   pclk ",
                self.units + "Idx      W      C      C      %      %    MHz    MHz "]

    def round(self, readings):
        return [f"{date(self.form, at)}{gpu.index:3d} {watts:6.0f} {gpu.celsius():6d} "
                "     -     80     10   1215   1410 "
                for gpu, at, watts in readings]


class Table(Format):
    has_time = True
    is_fine = False
    RULE = "+-----------------------------------------+------------------------+----------------------+"

    def round(self, readings):
        lines = [date("%a %b %e %T %Y       ", readings[0][1]), self.RULE,
                 "| NVIDIA-SMI 570.86.15              Driver Version: 570.86.15      CUDA Version: 12.8     |",
                 "| GPU  Name                 Persistence-M | Bus-Id          Disp.A | Volatile Uncorr. ECC |",
                 "| Fan  Temp   Perf          Pwr:Usage/Cap |           Memory-Usage | GPU-Util  Compute M. |",
                 "|=========================================+========================+======================|"]
        for gpu, _, watts in readings:
            lines += [f"| {gpu.index:3d}  NVIDIA A100-SXM4-80GB          On  |   {gpu.pci} Off |"
                      "                    0 |",
                      f"| N/A  {gpu.celsius():3d}C    P0           {watts:4.0f}W /  400W |   20110MiB /  81920MiB |"
                      "     96%      Default |",
                      "|                                         |                        |             Disabled |",
                      self.RULE]
        return lines + ["| Processes:                                                                              |",
                        "|    0   N/A  N/A           81234      C   python                                20100MiB |",
                        ""]


class Details(Format):
    has_time = True
    is_fine = False

    def __init__(self, rng):
        self.section, self.key = rng.choice([("Power Readings", "Power Draw"), ("GPU Power Readings", "Power Draw"),
                                             ("GPU Power Readings", "Instantaneous Power Draw")])

    def round(self, readings):
        lines = ["", "==============NVSMI LOG==============", "",
                 f"{'Timestamp':42}: {date('%a %b %e %T %Y', readings[0][1])}", f"{'Driver Version':42}: 570.86.15", "",
                 f"{'Attached GPUs':42}: {len(readings)}"]
        for gpu, _, watts in readings:
            lines += [f"GPU {gpu.pci}", f"    {self.section}", f"        {self.key:34}: {watts:.2f} W",
                      f"        {'Current Power Limit':34}: 400.00 W", "    Module Power Readings",
                      f"        {self.key:34}: 900.00 W", ""]
        return lines


class Dcgmi(Format):
    def header(self):
        return ["#Entity   POWER             GPUTL  TMPTR  ", "ID         W                         C     "]

    def round(self, readings):
        return [f"GPU {gpu.index:<5} {watts:<17.3f} 97     {gpu.celsius():<6}" for gpu, _, watts in readings]


class AmdSmi(Format):
    is_fine = False

    def __init__(self, rng):
        self.has_time = rng.random() < 0.6
        self.header_each_round = not self.has_time or rng.random() < 0.5
        self.names = rng.choice(["gpu,gfx_activity,socket_power,hotspot", "gpu,gfx,power_usage,hotspot_temperature"])

    def header(self):
        return ["timestamp," * self.has_time + self.names]

    def round(self, readings):
        return [f"{int(at)}," * self.has_time + f"{gpu.index},99,{watts:.0f},{gpu.celsius()}"
                for gpu, at, watts in readings] + [""]


class RocmSmi(Format):
    header_each_round = True

    def __init__(self, rng):
        self.power = rng.choice(["Average Graphics Package Power (W)", "Current Socket Graphics Package Power (W)"])

    def header(self):
        return [f"device,Temperature (Sensor junction) (C),{self.power},GPU use (%)"]

    def round(self, readings):
        return [f"card{gpu.index},{gpu.celsius()}.0,{watts:.1f},99" for gpu, _, watts in readings] + [""]


FORMATS = [Query, Query, Query, Own, Dmon, Table, Details, Dcgmi, AmdSmi, RocmSmi]
LABELS = ["{task}: ", "gpu{task:02d}: ", "[1,{task}]<stdout>:", "[{task}] "]


def job_output(rng, at, step):
    """Return what a job might print at this time.  A progress bar ends in no newline."""
    return rng.choice([
        f"epoch {step}, loss 0.{rng.randrange(9999)}, lr 1e-4\n",
        f"{date('%F %T,%L', at)} INFO finished batch {step}\n",
        f"[{date('%F %T', at)}] step {step}: 312.5 samples/s\n",
        f"{{'loss': 1.25, 'epoch': {step}}}\n",
        f"| {step} | 0.93 | 0.88 |\n",
        "\n",
        f"\r {step % 100}%|####      | {step}/1000 [00:{step % 60:02d}<01:02,  3.20it/s]",
    ])


class Log:
    """One log, with its true joules."""

    def __init__(self, seed):
        rng = self.rng = random.Random(seed)
        self.format = rng.choice(FORMATS)(rng)
        self.stamp = None if self.format.has_time else rng.choice(["before", "above", "above", None])
        self.form = rng.choice(FINE_DATES + COARSE_DATES)
        is_fine = self.format.is_fine if self.format.has_time else self.form in FINE_DATES
        self.pace = rng.choice([0.1, 0.5, 1, 5] if is_fine else [1, 2, 10, 60])
        self.is_timed = self.format.has_time or self.stamp is not None
        self.gpu_count = rng.choice([1, 1, 2, 4, 8])
        node_count = rng.choice([1, 1, 1, 2, 3])
        self.label = rng.choice(LABELS) if rng.random() < (0.7 if node_count > 1 else 0.15) else ""

        # Nothing in a log without times shows a second node, nor a second GPU that is not named.
        if not self.is_timed and not self.label:
            node_count = 1
        self.nodes = [[Gpu(rng, node, index, self.pace) for index in range(self.gpu_count)]
                      for node in range(node_count)]
        self.noise = rng.choice([0, 0, 0.05, 0.4])
        self.run_count = rng.choice([1, 1, 1, 2, 3]) if self.is_timed else 1
        self.saving = rng.choice([None] * 4 + ["gzip", "crlf", "utf-16", "hole", "long line", "cut"])
        self.joules = 0
        self.text = self.write_runs()

    def __str__(self):
        return (f"{type(self.format).__name__} {vars(self.format)}, {len(self.nodes)} x {self.gpu_count} GPUs, every "
                f"{self.pace} s, stamp {self.stamp} '{self.form}', label '{self.label}', noise {self.noise}, "
                f"{self.run_count} runs, {self.saving}")

    def needs(self):
        """Return the words of which a refusal must have one, and the options that settle it or None."""
        words = []
        options = []
        if not self.is_timed:
            words.append("--interval")
            options += ["--interval", f"{self.pace}s"]
        if self.gpu_count > 1 and not self.format.has_index:
            words.append("--gpus")
            options += ["--gpus", str(self.gpu_count)]
        if len(self.nodes) > 1 and not self.label and not self.format.has_uuid:
            return words + ["--label", "--gpus"], None
        return words, options

    def write_round(self, task, at, is_first):
        rng = self.rng
        readings = [(gpu, at + 0.002 * gpu.index, gpu.watts(at) + rng.uniform(-0.5, 0.5)) for gpu in self.nodes[task]]
        lines = self.format.round(readings)
        if is_first or self.format.header_each_round:
            lines = self.format.header() + lines
        if self.stamp == "before":
            lines = [f"{date(self.form, at)} {line}" for line in lines]
        if self.stamp == "above":
            lines = [date(self.form, at)] + lines
        return "".join(f"{self.label.format(task=task)}{line}\n" for line in lines)

    def write_runs(self):
        rng = self.rng
        start = rng.choice(STARTS) + rng.random() / 2
        texts = []
        for _ in range(self.run_count):
            rounds = rng.randrange(150, 300)
            events = []
            for task, gpus in enumerate(self.nodes):
                first = start + task * rng.uniform(0, 3 * self.pace)
                times = [first + step * self.pace + rng.uniform(0, 0.003) for step in range(rounds)]
                events += [(at, task, step) for step, at in enumerate(times)]
                self.joules += sum(gpu.joules(times[0], times[-1]) for gpu in gpus)
            for at, task, step in sorted(events):
                texts.append(self.write_round(task, at, step == 0))
                if rng.random() < self.noise:
                    output = job_output(rng, at, step)
                    if not self.label or output.endswith("\n"):
                        texts.append(self.label.format(task=task) + output)
            start += rounds * self.pace + rng.choice([1500, 3600, 86400, 7 * 86400])
        if self.saving in ("hole", "long line"):
            texts.insert(len(texts) // 2, "\0" * 100000 if self.saving == "hole" else "x" * 100000 + "\n")
        return "".join(texts)

    def save(self, path):
        text = self.text
        if self.saving == "crlf":
            text = text.replace("\n", "\r\n")
        if self.saving == "cut":
            text = text[:-self.rng.randrange(2, 20)]
        data = text.encode("utf-16" if self.saving == "utf-16" else "utf-8")
        with open(path, "wb") as file:
            file.write(gzip.compress(data, 1) if self.saving == "gzip" else data)


def judge(gpuward, log, path, options):
    """Return "right", or "refused" or "wrong" with what gpuward said."""
    done = subprocess.run([gpuward, "report", "--json", *log.format.options, *options, path],
                          capture_output=True, text=True, check=False)
    if done.returncode != 0:
        return "refused" if done.returncode == 1 else "wrong", done.stderr.strip()
    report = json.loads(done.stdout)
    joules = report.get("totals", report)["gpu_energy"]["joules"] or 0
    if abs(joules / log.joules - 1) <= 0.01:
        return "right", ""
    return "wrong", f"{joules:.0f} J, not {log.joules:.0f}"


def check_one(gpuward, seed, path):
    log = Log(seed)
    log.save(path)
    words, options = log.needs()
    outcome, said = judge(gpuward, log, path, [])
    if outcome == "right":
        return "right"
    if outcome == "refused" and any(word in said for word in words):
        if options is None:
            return "refused by name"
        outcome, said = judge(gpuward, log, path, options)
        if outcome == "right":
            return "right with the option"
    print(f"seed {seed}: {outcome}: {said}\n    {log}")
    return "failed"


def main():
    os.environ["TZ"] = ZONE
    time.tzset()
    if sys.argv[1] == "write":
        log = Log(int(sys.argv[2]))
        log.save(sys.argv[3])
        print(f"{log.joules:.0f} J: {log}")
        return 0
    first, count = int(sys.argv[3]), int(sys.argv[4])
    with tempfile.TemporaryDirectory() as folder:
        counts = collections.Counter(check_one(sys.argv[2], seed, f"{folder}/log")
                                     for seed in range(first, first + count))
    print(", ".join(f"{number} {outcome}" for outcome, number in sorted(counts.items())))
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
