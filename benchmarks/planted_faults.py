"""Plant one-line faults in a copy of the references, and count those that the catalogue still passes.

python benchmarks/planted_faults.py [WORD ...]

Each fault breaks its mechanism's claim. It is caught if some correct entry that runs the line no longer
holds. With words, only the faults whose names contain one are planted.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import exactdp.reference

CHECK = """
import sys, time, exactdp as dp
dp.__path__ = [sys.argv[1], *dp.__path__]
import exactdp.reference
assert exactdp.reference.__file__.startswith(sys.argv[1])
entries = {entry.name: entry for entry in dp.catalogue()}
for entry in map(entries.get, sys.argv[2:]):
    # An audit can never say "holds", so it could not change the count.
    start = time.monotonic()
    report = dp.verify(entry.mechanism, entry.pairs, epsilon=entry.epsilon, delta=entry.delta, method="exact")
    if not report:
        verdict = "late" if time.monotonic() - start > 60 else report.verdict
        print(verdict, "in", entry.name, "-", report.reason.splitlines()[0][:70])
        break
else:
    print("holds")
"""


class Fault(NamedTuple):
    name: str
    entries: str
    path: str
    old: str
    new: str


def faults(entries: str, path: str, *changes: tuple[str, str, str]) -> list[Fault]:
    return [Fault(f"{entries.split()[0]}: {name}", entries, path, old, new) for name, old, new in changes]


FAULTS = [
    *faults(
        "mwem",
        "release/offline.py",
        ("selection without its half", "epsilon / (2 * sensitivity)", "epsilon / sensitivity"),
        ("score times n", "epsilon / (2 * sensitivity)", "epsilon * rows / (2 * sensitivity)"),
    ),
    *faults(
        "mwem",
        "release/mw_exponential.py",
        (
            "replays on the true answer",
            "estimates[done] = match, estimate",
            "estimates[done] = match, counts[query] / len(table)",
        ),
        ("choices not charged", '2 * whole(rounds, "rounds", 1)', 'whole(rounds, "rounds", 1)'),
        ("budget not divided by the rounds", '2 * whole(rounds, "rounds", 1)', "2"),
        ("one round more", "in range(rounds):", "in range(rounds + 1):"),
        (
            "no noise on the measurement",
            "measure(counts[query], len(table), step, rng, noise)",
            "counts[query] / len(table)",
        ),
    ),
    *faults(
        "laplace_answers",
        "release/measurement.py",
        (
            "budget not divided by the queries",
            "split(epsilon, delta, len(workload))",
            "split(epsilon, delta, 1)",
        ),
        (
            "noise for a share, added to a count",
            "rows, epsilon, rng) / rows",
            "rows, epsilon * rows, rng) / rows",
        ),
    ),
    *faults(
        "offline_construction",
        "release/offline.py",
        ("choices not charged", "split(epsilon, delta, 2 * rounds)", "split(epsilon, delta, rounds)"),
        ("stops on the true gap", "if abs(gap) <", "if abs(counts[query] / len(table) - guesses[query]) <"),
    ),
    *faults(
        "private_multiplicative_weights",
        "release/online.py",
        ("no noise on the threshold", "self._threshold + self._laplace(2)", "self._threshold"),
        ("budget not divided by the updates", "split(epsilon, delta, 2 * cap)", "split(epsilon, delta, 2)"),
        ("half the noise on each answer", "self._laplace(4)", "self._laplace(2)"),
        ("updates not counted", "None, self.left - 1", "None, self.left"),
        (
            "the true answer where the guess is near",
            "            return guess\n",
            "            return count / len(self._table)\n",
        ),
    ),
    *faults(
        "small_db",
        "release/smalldb.py",
        ("selection without its half", "budget / (2 * size)", "budget / size"),
        ("sensitivity without the rows out", "budget / (2 * size)", "budget / 2"),
    ),
    *faults(
        "threshold_release",
        "release/thresholds.py",
        ("budget not divided by the queries", "min(drawn, len(workload)))", "1)"),
        ("a query measured for each level", "if query not in measured:", "if True:"),
    ),
    *faults("dual_query", "release/dualquery/algorithm.py", ("no 1/n", '"rate") / len(table)', '"rate")')),
    *faults(
        "dual_query",
        "release/dualquery/plan.py",
        ("a cost that forgets s", "pairs = self.samples * self.rounds", "pairs = self.rounds"),
        ("a cost linear in the rounds", "self.rounds * (self.rounds - 1)\n", "self.rounds\n"),
    ),
    *faults(
        "dual_query_concentrated",
        "release/dualquery/plan.py",
        ("a zCDP cost without its 2", "squares * (2 * rational", "squares * (rational"),
    ),
    *faults(
        "marginal_mwem",
        "release/factored/algorithm.py",
        ("noise for adding a row", "2 / budget", "1 / budget"),
        ("selection for adding a row", "plan.choice / 4", "plan.choice / 2"),
    ),
    *faults(
        "marginal_mwem",
        "release/factored/schedule.py",
        ("choices not divided by the rounds", "total * for_choice / rounds", "total * for_choice"),
        ("first budget not divided by the attributes", "total * for_first / width", "total * for_first"),
    ),
    *faults(
        "marginal_mwem_gaussian",
        "release/factored/algorithm.py",
        ("variance for adding a row", "1 / budget", "1 / (2 * budget)"),
    ),
    *faults(
        "boost_queries",
        "release/boosting.py",
        ("generator not divided by the rounds", "split(*half, rounds)", "split(*half, 1)"),
        (
            "slope that forgets the samples",
            "epsilon / (samples * rounds * later)",
            "epsilon / (rounds * later)",
        ),
    ),
    *faults(
        "recursive_sanitizer",
        "release/recursive.py",
        ("searches not charged", "2 * repairs * len(levels)", "repairs * len(levels)"),
    ),
    *faults(
        "polynomial_release",
        "release/polynomials.py",
        ("each term has the whole budget", "budget * abs(factor) / sensitivity", "budget"),
    ),
    *faults(
        "laplace_oracle",
        "oracle.py",
        ("budget not divided", "        return budget / count\n", "        return budget\n"),
    ),
    *faults(
        "release_disjunctions",
        "submodular/learning.py",
        (
            "the decomposition's means not charged",
            "oracle(disjunction_mean(piece, chances))",
            "sum(map(disjunction_mean(piece, chances), map(tuple, oracle._data))) / oracle.rows",
        ),
    ),
    *faults(
        "release_by_learning",
        "submodular/agnostic.py",
        ("the learner's queries not charged", "* 2 * (len(queries) + 1)", "* 2"),
    ),
    *faults(
        "online_dual_query",
        "release/dualquery/online.py",
        ("checks not charged", '2 * whole(updates, "updates", 1)', 'whole(updates, "updates", 1)'),
    ),
    *faults(
        "rec_concave",
        "learning/concave.py",
        ("split over levels instead of steps", "budget / (3 * count - 2)", "budget / count"),
    ),
    *faults(
        "length_search_learner_wide",
        "learning/thresholds.py",
        ("search noise not scaled by the comparisons", "comparisons / epsilon", "1 / epsilon"),
    ),
    *faults(
        "a_dist",
        "learning/selection.py",
        ("noise for a gap that moves by 1", "cutoff - lead, 2 / epsilon", "cutoff - lead, 1 / epsilon"),
        ("a cutoff without its 2", "cutoff = 2 + 2 / epsilon", "cutoff = 2 / epsilon"),
    ),
    *faults(
        "point_sanitizer",
        "learning/point_release.py",
        (
            "publishes an exact weight",
            "noisy_frequency(remaining.pop(point), rng, rows=rows, epsilon=step.epsilon)",
            "Fraction(remaining.pop(point), rows)",
        ),
    ),
    *faults(
        "threshold_sanitizer",
        "learning/threshold_release.py",
        (
            "publishes an exact weight",
            "= weigh(block)",
            "= Fraction(sum(restricted(counts, block).values()), rows)",
        ),
    ),
    *faults(
        "stable_histogram",
        "learning/point_release.py",
        ("noise for adding a row", '2 / positive(epsilon, "epsilon")', '1 / positive(epsilon, "epsilon")'),
    ),
]


def verdict_on(fault: Fault) -> str:
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "reference")
        shutil.copytree(
            Path(exactdp.reference.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__")
        )
        text = (copy / fault.path).read_text(encoding="utf-8")
        if text.count(fault.old) != 1:
            sys.exit(f"{fault.name}: `{fault.old}` is in {fault.path} {text.count(fault.old)} times")
        (copy / fault.path).write_text(text.replace(fault.old, fault.new), encoding="utf-8")
        command = [sys.executable, "-c", CHECK, folder, *fault.entries.split()]
        return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def main(words: list[str]) -> None:
    chosen = [fault for fault in FAULTS if not words or any(word in fault.name for word in words)]
    missed = late = 0
    for fault in chosen:
        verdict = verdict_on(fault)
        missed += verdict == "holds"
        late += verdict.startswith("late")
        print(f"{fault.name}: {verdict}", flush=True)
    print(f"{len(chosen)} faults: {missed} still hold, and {late} ran out of time")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main(sys.argv[1:])
