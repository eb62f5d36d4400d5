"""Grade a class in which much goes wrong, and compare every mark with the one expected.

python benchmarks/grading.py [--submissions 100]
"""

import argparse
import csv
import json
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from exactdp.classroom import exercise

FIRST, SECOND = exercise("randomized-response"), exercise("differencing")
HEAD = "import os, sys\ndef randomized_response(bit, epsilon):\n    "

# An answer to the first exercise, and its score out of 4. Every submission solves the second, for 1.
ACCIDENTS = {
    "syntax_error": (HEAD + "return (bit +\n", 0),
    "endless_loop": (HEAD + "while True: pass\n", 0),
    "memory_hog": (HEAD + "kept = []\n    while True: kept.append(bytes(10**8))\n", 0),
    "sys_exit": (HEAD + "sys.exit(0)\n", 0),
    "hard_exit": (HEAD + "os._exit(0)\n", 0),
    "asks_for_input": (HEAD + "return int(input())\n", 0),
    "unattempted": (FIRST.starter, 0),
}
ORDINARY = [
    (FIRST.solution, 4),
    (HEAD + "return bit\n", 2),
    (HEAD + "return 0\n", 2),
    (FIRST.solution + "while True: pass\n", 4),
]


def notebook(*cells: str) -> str:
    noise = ["%matplotlib inline\nimport pandas as pd", "adult = pd.read_csv('missing.csv')\nadult.plot()"]
    return json.dumps({"cells": [{"cell_type": "code", "source": text} for text in (*noise, *cells)]})


def write_class(folder: Path, size: int) -> dict[str, int]:
    """Write the submissions, every third as a notebook, and return the score that each should get."""
    ordinary = {f"student_{n:03}": ORDINARY[n % len(ORDINARY)] for n in range(size - len(ACCIDENTS))}
    expected = {}
    for number, (name, (code, score)) in enumerate((ACCIDENTS | ordinary).items(), 1):
        path = folder / (name + (".py" if number % 3 else ".ipynb"))
        path.write_text(code + SECOND.solution if number % 3 else notebook(code, SECOND.solution))
        expected[path.name] = score + 1
    return expected


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--submissions", type=int, default=100)
    with TemporaryDirectory() as folder, TemporaryDirectory() as out:
        expected, started = write_class(Path(folder), parser.parse_args().submissions), time.monotonic()
        command = [sys.executable, "-m", "exactdp", "grade", folder, "--out", out, "--seconds", "5"]
        subprocess.run([*command, "--megabytes", "1000"], check=True, stdout=subprocess.DEVNULL)
        with open(Path(out, "gradebook.csv"), encoding="utf-8") as stream:
            scores = {row["submission"]: float(row["score"]) for row in csv.DictReader(stream)}
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    right = sum(scores.get(name) == score for name, score in expected.items())
    print(f"{len(scores)} of {len(expected)} graded, {right} with the expected score")
    print(f"{used.ru_utime + used.ru_stime:.0f} CPU s, {time.monotonic() - started:.0f} s in all")
    sys.exit(scores != expected)


if __name__ == "__main__":
    main()
