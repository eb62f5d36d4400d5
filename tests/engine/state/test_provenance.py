"""Where a stream has gone too far for its seed to be read back, the source says how it was seeded."""

import dataclasses
import importlib
import random
import sys
import types

import numpy as np
import pytest

import exactdp as dp


class Responder:
    def __init__(self, seed=None):
        self.rng = random.Random(seed)

    def __call__(self, bit):
        return bit ^ (self.rng.random() < 0.3)


TESTED, UNSEEDED = Responder(seed=42), Responder()
TESTED.rng.getrandbits(10**8)


def test_a_seed_that_was_passed_to_the_mechanism_itself():
    assert "may not be secret" in dp.verify(TESTED, [(0, 1)], epsilon=1, method="exact").reason
    assert dp.verify(UNSEEDED, [(0, 1)], epsilon=1, method="exact").verdict == "holds"


@dataclasses.dataclass
class WithAField:
    seed: int = 42

    def __post_init__(self):
        self.rng = random.Random(self.seed)


class WithADefault(Responder):
    def __init__(self, *, seed=42):
        super().__init__(seed)


class Inheriting(Responder):
    pass


BY_FIELD, BY_DEFAULT, BY_BASE = WithAField(), WithADefault(), Inheriting(42)


@pytest.mark.parametrize("held", [lambda: BY_FIELD, lambda: BY_DEFAULT, lambda: BY_BASE])
def test_a_default_seed_far_back_in_its_stream(held):
    held().rng.getrandbits(10**8)
    report = dp.verify(lambda bit: bit ^ (held().rng.random() < 0.3), [(0, 1)], epsilon=1, method="exact")
    assert "may not be secret" in report.reason


def verdict_of(source, tmp_path, monkeypatch):
    (tmp_path / "a_mechanism.py").write_text(PROGRAM + source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    try:
        mechanism = importlib.import_module("a_mechanism").mechanism
        return dp.verify(mechanism, [(0, 1)], epsilon=1, method="exact").verdict
    finally:
        del sys.modules["a_mechanism"]


PROGRAM = """
import functools, hashlib, json, secrets, uuid, numpy as np
class Counter:
    def __init__(self, seed=None):
        self.rng = np.random.default_rng(seed)
    def release(self, count):
        return count + self.rng.laplace()
def make(seed=None):
    rng = np.random.default_rng(seed)
    return lambda count: count + rng.laplace()
"""


@pytest.mark.parametrize(
    "form", ["Counter({}).release", "functools.partial(Counter.release, Counter({}))", "make({})"]
)
@pytest.mark.parametrize(
    ("seed", "verdict"), [("", "holds"), ("int(hashlib.md5(b'run').hexdigest(), 16)", "undecided")]
)
def test_the_seed_of_a_mechanism_that_is_no_function(form, seed, verdict, tmp_path, monkeypatch):
    assert verdict_of(f"mechanism = {form.format(seed)}", tmp_path, monkeypatch) == verdict


@pytest.mark.parametrize(
    ("kept", "shown", "verdict"),
    [
        ("'run 7'", "META", "holds"),
        ("f'seed={seed}'", "META", "undecided"),
        ("str(uuid.UUID(int=seed))", "META", "undecided"),
        ("seed.to_bytes(16, 'little')", "META", "undecided"),
        ("held.bit_generator.state", "META", "undecided"),
        ("open('settings', 'w').write(json.dumps([seed]))", "open('settings').read()", "undecided"),
    ],
)
def test_a_secret_seed_that_is_released_beside_the_answer(kept, shown, verdict, tmp_path, monkeypatch):
    source = f"seed = secrets.randbits(128)\nheld = np.random.default_rng(seed)\nMETA = {kept}\n"
    source += f"def mechanism(count):\n    return count + held.laplace(), {shown}\n"
    assert verdict_of(source, tmp_path, monkeypatch) == verdict


RENAMED = """
class Keyed:
    def __init__(self, key, rank=0):
        start = key + rank
        self.rng = np.random.default_rng(start)
    def __call__(self, count):
        return count + self.rng.laplace()
def keyed(word):
    return Keyed(word)
"""


@pytest.mark.parametrize("form", ["Keyed({})", "Keyed(key={})", "keyed({})"])
@pytest.mark.parametrize(
    ("seed", "verdict"),
    [("secrets.randbits(128)", "holds"), ("int(hashlib.md5(b'run').hexdigest(), 16)", "undecided")],
)
def test_a_seed_under_any_name(form, seed, verdict, tmp_path, monkeypatch):
    assert verdict_of(f"{RENAMED}mechanism = {form.format(seed)}", tmp_path, monkeypatch) == verdict


@pytest.mark.parametrize(
    ("kept", "made", "shown"),
    [
        ("np.random.SeedSequence()", "default_rng(kept)", "kept.entropy"),
        ("np.random.SeedSequence()", "default_rng(kept.spawn(2)[1])", "kept.entropy"),
        ("np.int64(secrets.randbits(62))", "default_rng(kept)", "kept"),
        ("secrets.randbits(128)", "default_rng(kept + 1)", "kept"),
        ("secrets.token_bytes(16)", "default_rng(int(hashlib.md5(kept).hexdigest(), 16))", "kept"),
        ("None", "RandomState(kept); state = held.get_state()", "state[1].tolist()"),
    ],
)
@pytest.mark.parametrize("released", [False, True])
def test_what_a_secret_seed_was_made_from(kept, made, shown, released, tmp_path, monkeypatch):
    source = f"kept = {kept}\nheld = np.random.{made}\n"
    source += f"def mechanism(count):\n    return count + held.laplace(), {shown if released else 7}\n"
    assert verdict_of(source, tmp_path, monkeypatch) == ("undecided" if released else "holds")


@pytest.mark.parametrize(
    ("shown", "verdict"),
    [
        ("{'rounds': 4}", "holds"),
        ("{'seed': 42}", "undecided"),
        ("SEEDS[0]", "undecided"),
        ("np.random.RandomState(42).laplace()", "undecided"),
        ("STATE", "undecided"),
        ("open('settings').read()", "undecided"),
    ],
)
def test_a_file_that_seeds_the_global_generator_and_releases_the_seed(shown, verdict, tmp_path, monkeypatch):
    (tmp_path / "settings").write_text('{"seed": 42}')
    source = "SEEDS = [42]\nnp.random.seed(SEEDS[0])\nSTATE = np.random.get_state()\n"
    source += f"def mechanism(count):\n    return count + np.random.laplace(), {shown}\n"
    monkeypatch.setitem(sys.modules, "__mp_main__", script := types.ModuleType("__mp_main__"))
    script.__file__ = str(tmp_path / "a_mechanism.py")  # A script's global seeds are the caller's.
    state = np.random.get_state()
    try:
        assert verdict_of(source, tmp_path, monkeypatch) == verdict
    finally:
        np.random.set_state(state)


def test_a_copy_of_an_unseeded_generator_that_is_one_draw_ahead(tmp_path, monkeypatch):
    source = "import copy, random\none = random.Random()\nother = copy.deepcopy(one)\nother.random()\n"
    source += "def mechanism(bit):\n"
    source += "    return one.random() < 0.3, bit ^ (one.random() < 0.3), other.random() < 0.3\n"
    assert verdict_of(source, tmp_path, monkeypatch) == "undecided"


INSIDE = {
    "helper": "def stream(name):\n    return np.random.default_rng({})\nheld = stream(b'a')\n",
    "list": "def streams(name):\n    found = []\n    found.append(np.random.default_rng({}))\n"
    "    return found.pop()\nheld = streams(b'a')\n",
    "lambda": "stream = lambda name: np.random.default_rng({})\nheld = stream(b'a')\n",
}


@pytest.mark.parametrize("form", INSIDE)
@pytest.mark.parametrize(
    ("seed", "verdict"),
    [("", "holds"), ("int(hashlib.md5(name).hexdigest(), 16)", "undecided")],
)
def test_a_generator_that_a_function_makes(form, seed, verdict, tmp_path, monkeypatch):
    source = INSIDE[form].format(seed) + "def mechanism(count):\n    return count + held.laplace()\n"
    assert verdict_of(source, tmp_path, monkeypatch) == verdict


@pytest.mark.parametrize(
    ("seed", "verdict"), [("list(secrets.token_bytes(32))", "holds"), ("[999, 998, 997, 996]", "violated")]
)
def test_a_seed_of_many_small_words(seed, verdict, tmp_path, monkeypatch):
    source = f"held = np.random.default_rng({seed})\nmechanism = lambda count: count + held.laplace()\n"
    assert verdict_of(source, tmp_path, monkeypatch) == verdict


ROUTES = [
    "def start(n):\n    global held\n    held = np.random.default_rng(n)\n"
    "held = np.random.default_rng()\nstart({})",
    "def make(settings):\n    return np.random.default_rng(settings['n'])\nheld = make(dict(n={}))",
    "settings = dict(seed={})\nheld = Counter(**settings).rng",
    "class Named(Counter):\n    @classmethod\n    def new(cls):\n        return cls({})\n"
    "held = Named.new().rng",
    "other = np.random.default_rng\nheld = other({})",
    "held = functools.partial(np.random.default_rng, {})()",
]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("seed", "verdict"), [("None", "holds"), ("uuid.uuid3(uuid.NAMESPACE_DNS, 'a').int", "undecided")]
)
def test_a_computed_seed_by_a_roundabout_route(route, seed, verdict, tmp_path, monkeypatch):
    source = route.format(seed) + "\ndef mechanism(count):\n    return count + held.laplace()\n"
    assert verdict_of(source, tmp_path, monkeypatch) == verdict


LIBRARY = """
import random, numpy as np
def stream(seed=None):
    return np.random.default_rng(seed)
class Coin:
    def __init__(self, seed=None):
        self.held = np.random.default_rng(seed)
    def __call__(self, count):
        return count + self.held.laplace()
"""


@pytest.mark.parametrize(
    "use",
    [
        "from a_library import Coin\nmechanism = Coin({})",
        "import a_library\nheld = a_library.stream({})\nmechanism = lambda count: count + held.laplace()",
    ],
)
@pytest.mark.parametrize(
    ("seed", "verdict"),
    [("", "holds"), ("int(hashlib.md5(b'a').hexdigest(), 16)", "undecided"), (f"{3**75} + 1", "undecided")],
)
def test_a_seed_that_is_handed_to_another_file(use, seed, verdict, tmp_path, monkeypatch):
    (tmp_path / "a_library.py").write_text(LIBRARY)
    try:
        assert verdict_of(use.format(seed), tmp_path, monkeypatch) == verdict
    finally:
        del sys.modules["a_library"]


@pytest.mark.parametrize(
    "making",
    [
        "held = np.random.default_rng(dict(rounds=3).get('seed'))",
        "import argparse\nargs = argparse.Namespace(seed=None)\nheld = np.random.default_rng(args.seed)",
        "held, _ = map(np.random.default_rng, np.random.SeedSequence().spawn(2))",
        "def fresh():\n    return secrets.randbits(128)\nheld = np.random.default_rng(fresh())",
        "class Capped(Counter):\n    most = 2**31 - 1\nheld = Capped().rng",
    ],
)
def test_everyday_ways_to_leave_a_generator_unseeded(making, tmp_path, monkeypatch):
    source = f"{making}\nmechanism = lambda count: count + held.laplace()\n"
    assert verdict_of(source, tmp_path, monkeypatch) == "holds"


HELD = """
import numpy as np
held = np.random.default_rng()
def start(seed):
    global held
    held = np.random.default_rng(seed)
def release(count):
    return count + held.laplace()
def stream(seed=None):
    return np.random.default_rng(seed)
def noisy(seed):
    own = stream(seed)
    return lambda query: lambda count: query(count) + own.laplace()
"""
DRAWING = "\nmechanism = lambda count: count + own.laplace()"
# What the mechanism's file says, and what is added to the library's.
FROM_AFAR = {
    "called in a module": ("import a_library\na_library.start({})\nmechanism = a_library.release", ""),
    "imported and called": ("from a_library import start, release as mechanism\nstart({})", ""),
    "called by a helper": (
        "from a_library import start, release as mechanism\ndef prepare():\n    start({})\nprepare()",
        "",
    ),
    "stored in a module": (
        "import a_library\na_library.held = np.random.default_rng({})\nmechanism = a_library.release",
        "",
    ),
    "star": ("from a_library import *\nown = named()" + DRAWING, "def named():\n    return stream({})"),
    "decorator": ("from a_library import noisy\n@noisy({})\ndef mechanism(count):\n    return count", ""),
    "default generator": (
        "from a_library import named\ndef mechanism(count, own=named()):\n    return count + own.laplace()",
        "def named():\n    return stream({})",
    ),
    "default seed": (
        "from a_library import named\nown = named()" + DRAWING,
        "FIRST = {}\ndef named(seed=FIRST):\n    return stream(seed)",
    ),
    "indented setting": (
        "import a_library\nown = np.random.default_rng(a_library.SEED)" + DRAWING,
        "try:\n    SEED = dict()['seed']\nexcept KeyError:\n    SEED = {}",
    ),
    "setting that a helper stores": (
        "import a_library\nclass Settings: pass\ndef prepare():\n    Settings.seed = {}\nprepare()\n"
        "own = np.random.default_rng(Settings.seed)" + DRAWING,
        "",
    ),
    "object that a helper is given": (
        "import a_library\ndef prepare(given):\n    given.rng = a_library.stream({})\n"
        "counter = Counter()\nprepare(counter)\nmechanism = counter.release",
        "",
    ),
}


@pytest.mark.parametrize("route", FROM_AFAR)
@pytest.mark.parametrize(
    ("seed", "verdict"), [("None", "holds"), ("int(hashlib.md5(b'a').hexdigest(), 16)", "undecided")]
)
def test_a_seed_that_is_set_away_from_its_generator(route, seed, verdict, tmp_path, monkeypatch):
    source, added = (each.format(seed) for each in FROM_AFAR[route])
    (tmp_path / "a_library.py").write_text(f"import hashlib{HELD}{added}\n")
    try:
        assert verdict_of(source, tmp_path, monkeypatch) == verdict
    finally:
        del sys.modules["a_library"]


@pytest.mark.parametrize("route", FROM_AFAR)
@pytest.mark.parametrize(
    ("seed", "other", "verdict"),
    [("None", "int('ab' * 16, 16)", "holds"), ("int('ab' * 16, 16)", "None", "undecided")],
)
def test_a_namesake_in_another_file_changes_nothing(route, seed, other, verdict, tmp_path, monkeypatch):
    source, added = (each.format(seed) for each in FROM_AFAR[route])
    (tmp_path / "a_library.py").write_text(f"{HELD}{added}\n")
    (tmp_path / "a_stranger.py").write_text(
        f"{PROGRAM}mechanism = make({other})\nnoisy = make({other})\nnamed = make({other})\nSEED = {other}\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("a_stranger")
    try:
        assert verdict_of(source, tmp_path, monkeypatch) == verdict
    finally:
        del sys.modules["a_library"], sys.modules["a_stranger"]


@pytest.mark.parametrize(("seed", "verdict"), [("None", "holds"), ("int('ab' * 16, 16)", "undecided")])
@pytest.mark.parametrize("line", ["from . import stream", "from .passing import stream"])
def test_a_generator_that_is_imported_through_a_package(line, seed, verdict, tmp_path, monkeypatch):
    making = "import numpy as np\ndef stream():\n    return np.random.default_rng({})\n"
    (package := tmp_path / "a_package").mkdir()
    (tmp_path / "a_setting.py").write_text(making.format(seed))
    (package / "__init__.py").write_text("from a_setting import stream\n")
    (package / "passing.py").write_text("from a_setting import (\n    stream,\n)\n")
    (package / "other.py").write_text(making.format(None))
    (package / "noise.py").write_text(f"from . import other\n{line}\nown = stream(){DRAWING}")
    try:
        assert verdict_of("from a_package.noise import mechanism", tmp_path, monkeypatch) == verdict
    finally:
        for name in [name for name in sys.modules if name.startswith(("a_package", "a_setting"))]:
            del sys.modules[name]


@pytest.mark.parametrize(("seed", "verdict"), [("None", "holds"), ("int('ab' * 16, 16)", "undecided")])
def test_a_folder_that_is_only_named_like_a_place_for_packages(seed, verdict, tmp_path, monkeypatch):
    (folder := tmp_path / "our-packages").mkdir()
    (folder / "a_library.py").write_text(f"{HELD}def named():\n    return stream({seed})\n")
    try:
        assert (
            verdict_of(f"from a_library import named\nown = named(){DRAWING}", folder, monkeypatch) == verdict
        )
    finally:
        del sys.modules["a_library"]


@pytest.mark.parametrize(
    "loading", ["import importlib\nfound = importlib.import_module", "found = __import__"]
)
def test_a_default_that_is_replaced_from_a_module_with_a_computed_name(loading, tmp_path, monkeypatch):
    making = "import numpy as np\ndef stream():\n    return np.random.default_rng({})\n"
    (tmp_path / "a_setting.py").write_text(making.format("int('ab' * 16, 16)"))
    (tmp_path / "a_library.py").write_text(
        f"{making.format(None)}{loading}('a_' + 'setting')\nglobals().update(stream=found.stream)\n"
    )
    source = f"from a_library import stream\nown = stream(){DRAWING}"
    try:
        assert verdict_of(source, tmp_path, monkeypatch) == "undecided"
    finally:
        del sys.modules["a_library"], sys.modules["a_setting"]


def test_a_seed_that_is_packed_from_two_numbers(tmp_path, monkeypatch):
    source = "def stream(day, run):\n    return np.random.default_rng(day << 64 | run)\n"
    assert (
        verdict_of(f"{source}own = stream(20240101123456, 3){DRAWING}", tmp_path, monkeypatch) == "undecided"
    )


@pytest.mark.parametrize(
    "making",
    [
        "settings = {{'seed': {}}}\nheld = random.Random(settings.get('seed'))",
        "held = random.Random(dict().get('start', {}))",
        "class Settings:\n    seed = {}\nheld = random.Random(Settings.seed)",
        "parser = argparse.ArgumentParser()\nparser.add_argument('--seed', default={})\n"
        "args = parser.parse_args([])\nheld = random.Random(args.seed)",
        "held = random.Random()\ndef start(seed):\n    held.seed(seed)\nstart({})",
    ],
)
@pytest.mark.parametrize(("seed", "verdict"), [("None", "holds"), ("1", "undecided")])
def test_a_seed_in_the_settings_far_back_in_its_stream(making, seed, verdict, tmp_path, monkeypatch):
    source = f"import argparse, random\n{making.format(seed)}\nheld.randbytes(10**7)\n"
    source += "mechanism = lambda bit: bit ^ (held.random() < 0.3)\n"
    assert verdict_of(source, tmp_path, monkeypatch) == verdict


@pytest.mark.parametrize(
    "steps",
    [
        "seed = 0\n    for letter in name:\n        seed = seed * 257 + ord(letter)",
        "seed = 1\n    for letter in name:\n        seed *= 2 * ord(letter)",
        "seed = sum(ord(letter) << 8 * place for place, letter in enumerate(name))",
        "seed = functools.reduce(lambda so_far, byte: so_far * 256 + byte, name.encode())",
        "seed = int(''.join(map(str, name.encode()))[:33])",
        "seed = math.prod(name.encode() * 2) >> 70",
    ],
)
def test_a_seed_from_steps_of_no_known_kind(steps, tmp_path, monkeypatch):
    source = (
        f"import functools, math\ndef stream(name):\n    {steps}\n    return np.random.default_rng(seed)\n"
    )
    source += (
        "own = stream('experiment-one')\nassert 96 < own.bit_generator.seed_seq.entropy.bit_length() <= 128"
    )
    assert verdict_of(source + DRAWING, tmp_path, monkeypatch) == "undecided"


@pytest.mark.parametrize(
    "seed",
    [
        "None if seed is None else seed * 1000 + worker",
        "seed and (seed + hash(worker)) % 2**32",
        "np.random.SeedSequence(seed).spawn(4)[worker]",
        "int(os.environ['A_SEED']) if 'A_SEED' in os.environ else seed",
    ],
)
def test_an_optional_seed_that_is_not_given(seed, tmp_path, monkeypatch):
    source = f"import os\ndef stream(worker, seed=None):\n    return np.random.default_rng({seed})"
    assert verdict_of(f"{source}\nown = stream(3){DRAWING}", tmp_path, monkeypatch) == "holds"


ROUTES = """
def key(name):
    total = 0
    for letter in name:
        total = total * 257 + ord(letter)
    return total
def stream(seed=None):
    return np.random.default_rng(seed)
class Holder:
    def __init__(self, seed=None):
        self.rng = np.random.default_rng(seed)
"""


@pytest.mark.parametrize(
    "route",
    [
        "class Own(Holder):\n    @classmethod\n    def named(cls): return cls(SEED)\nown = Own.named().rng",
        "class Own(Holder):\n    def __init__(self): Holder.__init__(self, SEED)\nown = Own().rng",
        "class Own:\n    def __call__(self, seed): return stream(seed)\nown = Own()(SEED)",
        "class Own(Holder):\n    def __init__(self): super().__init__(SEED)\nown = Own().rng",
        "own = functools.partial(stream, SEED)()",
        "from collections import namedtuple\nRun = namedtuple('Run', 'eps seed')\n"
        "run = Run(1, SEED)\nown = stream(run.seed)",
        "(own,) = map(stream, [SEED])",
        "factory = stream\nown = factory(SEED)",
        "factories = {'numpy': stream}\nown = factories['numpy'](SEED)",
        "seeds = []\nseeds.append(SEED)\nown = stream(seeds[0])",
        "seeds = [SEED]\ndef last(): return stream(seeds.pop())\nown = last()",
        "seeds = {name: SEED for name in 'ab'}\ndef of(name): return stream(seeds.get(name))\nown = of('a')",
        "seeds = {name: SEED for name in 'ab'}\ndef first(): return stream(seeds['a'])\nown = first()",
        "class Config: pass\nconfig = Config()\nsetattr(config, 'seed', SEED)\nown = stream(config.seed)",
    ],
)
@pytest.mark.parametrize(("seed", "verdict"), [("key('experiment-one')", "undecided"), ("None", "holds")])
def test_a_seed_that_is_handed_on_indirectly(route, seed, verdict, tmp_path, monkeypatch):
    assert verdict_of(ROUTES + route.replace("SEED", seed) + DRAWING, tmp_path, monkeypatch) == verdict


def test_an_argument_of_a_class_that_is_no_seed(tmp_path, monkeypatch):
    source = "class Own:\n    def __init__(self, scale, seed=None): self.rng = stream(seed)\n"
    source += "    @classmethod\n    def of(cls, epsilon): return cls(1 / epsilon)\nown = Own.of(1).rng"
    assert verdict_of(ROUTES + source + DRAWING, tmp_path, monkeypatch) == "holds"


def test_an_argument_of_a_base_class_that_takes_no_seed(tmp_path, monkeypatch):
    source = "class Base:\n    def __init__(self, scale): self.scale = scale\n"
    source += "class Own(Base):\n    def __init__(self, seed=None):\n        super().__init__(np.sqrt(2))\n"
    source += "        self.rng = np.random.default_rng(seed)\nown = Own().rng"
    assert verdict_of(source + DRAWING, tmp_path, monkeypatch) == "holds"


@pytest.mark.parametrize(
    ("read", "settings"),
    [
        ("given.seed", "Settings()"),
        ("given.seed", "Settings(1, {})"),
        ("given.seed", "types.SimpleNamespace(seed={})"),
        ("given['seed']", "dict(seed={})"),
        ("given.get('seed')", "{{'epsilon': math.log(3), 'seed': {}}}"),
    ],
)
@pytest.mark.parametrize(
    ("seed", "verdict"),
    [
        ("None", "holds"),
        ("int(hashlib.md5(b'a').hexdigest(), 16)", "undecided"),
        ("math.factorial(30)", "undecided"),
    ],
)
def test_a_seed_in_the_settings_that_a_function_is_given(
    read, settings, seed, verdict, tmp_path, monkeypatch
):
    source = (
        "import dataclasses, math, types\n@dataclasses.dataclass\nclass Settings:\n    epsilon: float = 1\n"
    )
    source += f"    seed: object = {seed if settings == 'Settings()' else None}\n"
    source += f"def stream(given):\n    return np.random.default_rng({read})\n"
    assert (
        verdict_of(f"{source}own = stream({settings.format(seed)}){DRAWING}", tmp_path, monkeypatch)
        == verdict
    )


PUBLISHED = int.from_bytes(b"in every report.", "big")


@pytest.mark.parametrize(
    "route",
    [
        "own = stream(json.load(open('run.json'))['seed'])",
        "with open('run.json') as file: run = json.load(file)\nown = stream(run.get('seed'))",
        "own = Holder(**json.loads(pathlib.Path('run.json').read_text())).rng",
        "class Own:\n    def __init__(self, given): self.rng = np.random.default_rng(given['seed'])\n"
        "def settings(): return json.load(open('run.json'))\nown = Own(settings()).rng",
        "own = stream(types.SimpleNamespace(**json.load(open('run.json'))).seed)",
        "own = stream(getattr(types.SimpleNamespace(**json.load(open('run.json'))), 'seed', None))",
        "own = stream(int(open('seed.txt').read()))",
        "own = stream(int(os.environ['A_SEED']))",
    ],
)
def test_a_wide_seed_from_outside_the_source(route, tmp_path, monkeypatch):
    (tmp_path / "run.json").write_text(f'{{"seed": {PUBLISHED}}}')
    (tmp_path / "seed.txt").write_text(str(PUBLISHED))
    if "environ" in route:
        monkeypatch.setenv("A_SEED", str(PUBLISHED))
    source = f"import os, pathlib, types\n{ROUTES}{route}\n"
    source += "assert own.bit_generator.seed_seq.entropy.to_bytes(16, 'big') == b'in every report.'"
    assert verdict_of(source + DRAWING, tmp_path, monkeypatch) == "undecided"


def test_other_settings_from_a_file(tmp_path, monkeypatch):
    (tmp_path / "run.json").write_text('{"name": "census"}')
    source = "class Own(Holder):\n    def __init__(self, name, seed=None): super().__init__(seed)\n"
    source += "own = Own(json.load(open('run.json'))['name']).rng"
    assert verdict_of(ROUTES + source + DRAWING, tmp_path, monkeypatch) == "holds"


PEEKING = """
import copy, pickle
def by_copy(rng): return copy.deepcopy(rng).laplace()
def by_pickle(rng): return pickle.loads(pickle.dumps(rng)).laplace()
def by_rewinding(rng):
    saved = rng.bit_generator.state
    noise = rng.laplace()
    rng.bit_generator.state = saved
    return noise
def by_a_second_helper(rng): return by_copy(rng)
def by_name(_): return copy.deepcopy(own).laplace()
def by_drawing(rng): return rng.laplace()
"""


@pytest.mark.parametrize(
    "peek", ["by_copy", "by_pickle", "by_rewinding", "by_a_second_helper", "by_name", "by_drawing"]
)
@pytest.mark.parametrize(
    "use",
    [
        "own = np.random.default_rng()\npreview = {}(own)\n"
        "def mechanism(count): return count + own.laplace(), preview",
        "own = np.random.default_rng()\ndef build(held):\n    preview = {}(held)\n"
        "    return lambda count: (count + held.laplace(), preview)\nmechanism = build(own)",
    ],
)
def test_a_preview_that_a_helper_draws(peek, use, tmp_path, monkeypatch):
    helpers = PEEKING if peek == "by_name" else PEEKING.replace("copy.deepcopy(own)", "own")
    source, space = helpers + use.format(peek), {"np": np}
    exec(source, space)
    answer, preview = space["mechanism"](0)
    assert (answer == preview) == (peek != "by_drawing")
    assert verdict_of(source, tmp_path, monkeypatch) == ("holds" if peek == "by_drawing" else "undecided")
