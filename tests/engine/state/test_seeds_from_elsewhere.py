"""Seeds that a mechanism's own program sets or loads, so that every process adds the same noise."""

import importlib
import pickle
import random
import sys

import numpy as np
import pytest

import exactdp as dp

HEAD = "import argparse, json, pickle, random\nimport numpy as np\n"
DRAWS = "\ndef mechanism(bit):\n    return bit ^ ({}.random() < 0.3)\n"
BY_NUMPY, BY_RANDOM, BY_HELD = map(DRAWS.format, ("np.random", "random", "held"))
A_CLASS = """
def prepare(settings):
    {}
class Responder:
    def __init__(self): prepare(json.loads("[7]"))
    def __call__(self, bit): return bit ^ (np.random.random() < 0.3)
mechanism = Responder()
"""
A_FACTORY = """
def make():
    {}
    return lambda bit: bit ^ (random.random() < 0.3)
mechanism = make()
"""
FROM_ARGUMENTS = """
parser = argparse.ArgumentParser({})
parser.add_argument("--seed", type=int)
held = np.random.default_rng(parser.parse_args({}).seed)
"""
PROGRAMS = {
    "module": "np.random.seed(7)" + BY_NUMPY,
    "module, by a helper": "def start(): random.seed(7)\nstart()" + BY_RANDOM,
    "module, unseeded": "np.random.seed()" + BY_NUMPY,
    "only as a script": "if __name__ == '__main__': np.random.seed(7)" + BY_NUMPY,
    "in another function": "def demo(): np.random.seed(7)" + BY_NUMPY,
    "class": A_CLASS.format("np.random.seed(settings[0])"),
    "class, unseeded": A_CLASS.format("pass"),
    "factory": A_FACTORY.format("random.seed(7)"),
    "factory, unseeded": A_FACTORY.format("pass"),
    "a module that it imports": "from a_config import CHANCE" + BY_NUMPY,
    "an object in that module": "import a_setting" + BY_RANDOM,
    "a decorator": "def fixed(f):\n    np.random.seed(7)\n    return f\n@fixed" + BY_NUMPY,
    "a partial": BY_NUMPY + "import functools\ndef make():\n    np.random.seed(7)\n"
    "    return functools.partial(mechanism)\nmechanism = make()",
    "a base class": "class Base:\n    def __init__(self): np.random.seed(7)\nclass Own(Base): pass\nOwn()"
    + BY_NUMPY,
    "a table": "def load(): random.seed(7)\n{'a': load}['a']()" + BY_RANDOM,
    "a loop": "for each in (random.seed, np.random.seed): each(7)" + BY_NUMPY,
    "put back": "was = np.random.get_state()\nnp.random.seed(7)\nnp.random.set_state(was)" + BY_NUMPY,
    "by a computed name": "import importlib\nimportlib.import_module('a_' + 'config')" + BY_NUMPY,
    "by a path": "exec(open('a_config.py').read())" + BY_NUMPY,
    "under another name": "from a_setting import fix\nfix(7)" + BY_NUMPY,
    "on first use": "import functools\n@functools.cache\ndef once(): np.random.seed(7)\nonce()" + BY_NUMPY,
    "a narrow secret seed": "import secrets\nnp.random.seed(secrets.randbelow(1))" + BY_NUMPY,
    "a state": "np.random.set_state(np.random.RandomState(7).get_state())" + BY_NUMPY,
    "far back": "random.seed(7)\nrandom.getrandbits(10**8)" + BY_RANDOM,
    "another generator": "np.random.seed(7)" + BY_RANDOM,
    "a seed of None": "def start(seed=None): random.seed(seed)\nstart()" + BY_RANDOM,
    "far back, in a class": A_CLASS.format("np.random.seed(settings[0]); np.random.rand(10**6)"),
    "far back, by default": "def start(seed=7): random.seed(seed)\nstart()\nrandom.getrandbits(10**8)"
    + BY_RANDOM,
    "by its name": "getattr(np.random, 'seed')(7)" + BY_NUMPY,
    "a bit generator": "np.random.set_bit_generator(np.random.PCG64(json.load(open('seed'))))" + BY_NUMPY,
    "its state": "np.random.get_bit_generator().state = np.random.MT19937(7).state" + BY_NUMPY,
    "installed": "from a_package import mechanism",
    "an installed helper": "import a_helper\na_helper.set_determinism(7)" + BY_NUMPY,
    "an installed helper, unused": "import a_helper" + BY_NUMPY,
    "stored": "held = pickle.load(open('numpy', 'rb'))" + BY_HELD,
    "stored, standard": "held = pickle.load(open('standard', 'rb'))" + BY_HELD,
    "beside stored numbers": "json.loads('1')\nheld = random.Random()" + BY_HELD,
    "file of arguments": FROM_ARGUMENTS.format("fromfile_prefix_chars='@'", "['@arguments']") + BY_HELD,
    "no arguments": FROM_ARGUMENTS.format("", "[]") + BY_HELD,
}


def forget():
    for name in ("a_program", "a_config", "a_setting", "a_package", "a_helper"):
        sys.modules.pop(name, None)


@pytest.fixture
def start(tmp_path, monkeypatch):
    """The mechanism, as a new process would make it."""
    (tmp_path / "numpy").write_bytes(pickle.dumps(np.random.default_rng()))
    (tmp_path / "seed").write_text(str(np.random.SeedSequence().entropy | 1 << 127))
    (tmp_path / "standard").write_bytes(pickle.dumps(random.Random()))
    (tmp_path / "arguments").write_text(f"--seed\n{np.random.SeedSequence().entropy | 1 << 127}")
    (tmp_path / "a_config.py").write_text(HEAD + "CHANCE = 0.3\nnp.random.seed(7)")
    (tmp_path / "a_setting.py").write_text(
        HEAD + "class Own:\n    def __init__(self): random.seed(7)\nOWN = Own()\n"
        "from numpy.random import seed as fix"
    )
    (installed := tmp_path / "site-packages").mkdir()
    (installed / "a_package.py").write_text(HEAD + "np.random.seed(7)" + BY_NUMPY)
    (installed / "a_helper.py").write_text(HEAD + "def set_determinism(number): np.random.seed(number)")
    monkeypatch.syspath_prepend(installed)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    saved = np.random.get_state(), random.getstate(), np.random.get_bit_generator()

    def started(source):
        (tmp_path / "a_program.py").write_text(HEAD + source)
        importlib.invalidate_caches()
        forget()
        np.random.seed()
        random.seed()
        return importlib.import_module("a_program").mechanism

    yield started
    forget()
    np.random.set_bit_generator(saved[2])
    np.random.set_state(saved[0])
    random.setstate(saved[1])


@pytest.mark.parametrize("source", PROGRAMS.values(), ids=PROGRAMS)
def test_it_holds_only_if_two_starts_give_different_noise(source, start):
    def answers():
        mechanism = start(source)
        return [mechanism(0) for _ in range(200)]

    repeats = answers() == answers()
    report = dp.verify(start(source), [(0, 1)], epsilon=1, method="exact")
    assert report.verdict == ("undecided" if repeats else "holds")
    assert not repeats or "seed" in report.reason


@pytest.mark.parametrize(("kind", "shared"), [(np.random.RandomState, np.random), (random.Random, random)])
@pytest.mark.parametrize(("seed", "verdict"), [(42, "undecided"), (43, "holds")])
def test_a_held_twin_of_a_global_generator(kind, shared, seed, verdict, start):
    start(BY_NUMPY)
    shared.seed(42)
    other, draw = kind(seed), shared.random

    def mechanism(bit):
        return bit ^ (draw() < 0.3), other.random() < 0.3

    assert dp.verify(mechanism, [(0, 1)], epsilon=1, method="exact").verdict == verdict
    assert all(told == coin for told, coin in map(mechanism, [0] * 200)) == (verdict == "undecided")


class Responder:
    def __call__(self, bit):
        return bit ^ (np.random.random() < 0.3)


class Other:
    def __call__(self, bit):
        return bit ^ (np.random.random() < 0.3)


def responder(seed):
    np.random.seed(seed)
    return Responder()


def test_a_factory_in_the_file_that_runs_the_check(start):
    start(BY_NUMPY)
    assert (
        "its own module, class or factory"
        in dp.verify(responder(7), [(0, 1)], epsilon=1, method="exact").reason
    )
    assert dp.verify(Other(), [(0, 1)], epsilon=1, method="exact").verdict == "holds"


@pytest.mark.parametrize(
    ("source", "seed"),
    [
        ("import secrets\nSETTINGS = {'seed': secrets.randbits(128)}", "SETTINGS['seed']"),
        ("SEQUENCE = np.random.SeedSequence()", "SEQUENCE"),
        ("SEQUENCE = np.random.SeedSequence()", "SEQUENCE.entropy"),
    ],
)
@pytest.mark.parametrize("twice", [False, True])
def test_a_twin_that_drew_before_the_call(source, seed, twice, start):
    source += (
        f"\nSHOWN = np.random.default_rng({seed * twice}).laplace()\nheld = np.random.default_rng({seed})"
    )
    source += "\ndef mechanism(count):\n    return count + held.laplace(), SHOWN"
    assert (np.subtract(*start(source)(3)) == pytest.approx(3)) == twice
    report = dp.verify(start(source), [(0, 1)], epsilon=1, method="exact")
    assert report.verdict == ("undecided" if twice else "holds")


def test_a_twin_that_drew_in_the_factory(start):
    make = start("""
def mechanism():
    sequence = np.random.SeedSequence()
    shown = np.random.default_rng(sequence).laplace()
    own = np.random.default_rng(sequence)
    return lambda count: (count + own.laplace(), shown)
""")
    assert np.subtract(*make()(3)) == pytest.approx(3)
    assert dp.verify(make(), [(0, 1)], epsilon=1, method="exact").verdict == "undecided"
