"""Seeded mistakes in valid Slurm files.  Nothing here knows which of them Slurm refuses."""

import random
import re
from pathlib import Path

Files = dict[str, list[str]]
Setting = tuple[str, str, list[str]]

HERE = Path(__file__).parent
PAIR = re.compile(r'(\w+)=("[^"]*"|\S*)')
# These tie a node to its slurmd on this machine.
FIXED_KEYS = ("NodeAddr", "Port")
WRONG_TYPES = ["yes", "many", "1.5", "10%", "4G", "0x10", "1,2", "UNLIMITED", "1:00", "/tmp"]
EXTREMES = ["0", "-1", "-5", "65535", "65536", "4294967296", "99999999999999999999"]
# For each place in settings.txt, its file and how the line starts that gets the pair.
PLACES = {
    "slurm": ("slurm.conf", None),
    "cgroup": ("cgroup.conf", None),
    "gresline": ("gres.conf", None),
    "node": ("slurm.conf", "NodeName="),
    "partition": ("slurm.conf", "PartitionName="),
    "gres": ("gres.conf", "N"),
}


def read_bases() -> dict[str, Files]:
    bases: dict[str, Files] = {}
    for text in (HERE / "bases.txt").read_text().split("\n== ")[1:]:
        name, *parts = text.split("\n-- ")
        files = [part.strip().splitlines() for part in parts]
        bases[name] = {lines[0]: lines[1:] for lines in files}
    return bases


def read_paragraphs() -> list[list[Setting]]:
    paragraphs = []
    for text in (HERE / "settings.txt").read_text().split("\n\n")[1:]:
        rows = [re.findall(r'"[^"]*"|\S+', line) for line in text.splitlines()]
        paragraphs.append([(row[0], row[1], row[2:]) for row in rows])
    return paragraphs


BASES = read_bases()
PARAGRAPHS = read_paragraphs()
SETTINGS = [setting for paragraph in PARAGRAPHS for setting in paragraph]


class Mutant:
    """One of the bases, with the mistakes that a seed gives it."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.base = self.random.choice(sorted(BASES))
        self.files = {name: list(lines) for name, lines in BASES[self.base].items()}
        mutations = {
            self.add_setting: 6,
            self.add_list: 2,
            self.add_related: 5,
            self.add_spoiled: 4,
            self.spoil_value: 4,
            self.change_number: 4,
            self.spoil_key: 1,
            self.drop_pair: 2,
            self.drop_line: 1,
            self.repeat_line: 1,
            self.move_line: 1,
        }
        count = self.random.choice([1, 1, 1, 2, 2, 3])
        for mutation in self.random.choices(list(mutations), list(mutations.values()), k=count):
            mutation()

    def changes(self) -> list[str]:
        """Return the lines that were taken out or put in."""
        changes = []
        for name, lines in self.files.items():
            old = BASES[self.base][name]
            changes += [f"{name} - {line}" for line in old if lines.count(line) < old.count(line)]
            changes += [f"{name} + {line}" for line in lines if lines.count(line) > old.count(line)]
        return changes

    def misspelled(self, word: str) -> str:
        if not word:
            return word
        at = self.random.randrange(len(word))
        head, letter, tail = word[:at], word[at], word[at + 1:]
        other = self.random.choice("aeinrst_")
        return self.random.choice(
            [head + tail, head + letter * 2 + tail, head + other + tail, head + tail[:1] + letter + tail[1:]]
        )

    def recased(self, word: str) -> str:
        return self.random.choice([word.upper(), word.lower(), word.title()])

    def spoiled(self, value: str) -> str:
        return self.random.choice(
            [
                self.misspelled(value),
                self.misspelled(value),
                self.recased(value),
                self.random.choice(["", '""', value + ","]),
                self.random.choice(WRONG_TYPES),
                self.random.choice(EXTREMES),
            ]
        )

    def put(self, place: str, key: str, value: str) -> None:
        """Set the key, on a line of its own or on one that fits."""
        name, start = PLACES[place]
        lines = self.files[name]
        pair = f"{key}={value}"
        if start is None:
            if key != "Name":
                lines[:] = [line for line in lines if not line.startswith(key + "=")]
            lines.append(pair)
            return
        fitting = [at for at, line in enumerate(lines) if line.startswith(start)]
        if fitting:
            at = self.random.choice(fitting)
            lines[at] = re.sub(rf" {key}=\S*", "", lines[at]) + " " + pair

    def add_setting(self) -> None:
        place, key, values = self.random.choice(SETTINGS)
        self.put(place, key, self.random.choice(values))

    def add_list(self) -> None:
        place, key, values = self.random.choice([row for row in SETTINGS if len(row[2]) > 3])
        self.put(place, key, ",".join(self.random.sample(values, 2)))

    def add_related(self) -> None:
        for place, key, values in self.random.sample(self.random.choice(PARAGRAPHS), 2):
            self.put(place, key, self.random.choice(values))

    def add_spoiled(self) -> None:
        place, key, values = self.random.choice(SETTINGS)
        self.put(place, key, self.spoiled(self.random.choice(values)))

    def pick_pair(self, pattern: str = "") -> tuple[list[str], int, re.Match[str]]:
        """Return a file, a line's index and a pair on it whose value has the pattern."""
        return self.random.choice(
            [
                (lines, at, pair)
                for lines in self.files.values()
                for at, line in enumerate(lines)
                for pair in PAIR.finditer(line)
                if pair[1] not in FIXED_KEYS and re.search(pattern, pair[2])
            ]
        )

    @staticmethod
    def replace(lines: list[str], at: int, pair: re.Match[str], text: str) -> None:
        lines[at] = (lines[at][: pair.start()] + text + lines[at][pair.end():]).strip()

    def spoil_value(self) -> None:
        lines, at, pair = self.pick_pair()
        self.replace(lines, at, pair, f"{pair[1]}={self.spoiled(pair[2])}")

    def change_number(self) -> None:
        lines, at, pair = self.pick_pair(r"\d")
        number = self.random.choice(list(re.finditer(r"\d+", pair[2])))
        old = int(number[0])
        new = self.random.choice([old + 1, max(old - 1, 0), old * 2, old // 2, old + 3])
        value = pair[2][: number.start()] + str(new) + pair[2][number.end():]
        self.replace(lines, at, pair, f"{pair[1]}={value}")

    def spoil_key(self) -> None:
        lines, at, pair = self.pick_pair()
        key = self.random.choice([self.misspelled, self.recased])(pair[1])
        self.replace(lines, at, pair, f"{key}={pair[2]}")

    def drop_pair(self) -> None:
        self.replace(*self.pick_pair(), "")

    def drop_line(self) -> None:
        lines, at, _ = self.pick_pair()
        del lines[at]

    def repeat_line(self) -> None:
        lines, at, _ = self.pick_pair()
        lines.append(lines[at])

    def move_line(self) -> None:
        """Move a line to the end of a file, which is mostly its own."""
        lines, at, _ = self.pick_pair()
        self.random.choice([lines, lines, lines, *self.files.values()]).append(lines.pop(at))
