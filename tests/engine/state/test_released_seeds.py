"""Seeds that reach the output by way of something that was built before the call."""

import runpy
import sys
import types

import numpy as np
import pytest

import exactdp as dp

HEAD = "import copy, datetime, json, pickle, secrets\nimport numpy as np, pandas as pd\n"
GLOBAL, HELD = "np.random.laplace()", "RNG.laplace()"


@pytest.fixture
def made(tmp_path, monkeypatch):
    """The mechanism of a script, whose global seeds are the caller's."""
    monkeypatch.setitem(sys.modules, "__mp_main__", script := types.ModuleType("__mp_main__"))

    def make(setup, noise):
        script.__file__ = str(path := tmp_path / "job.py")
        path.write_text(f"{HEAD}{setup}\ndef release(count):\n    return META, count + {noise}\n")
        return runpy.run_path(str(path))["release"]

    bits, saved = np.random.get_bit_generator(), np.random.get_state()
    yield make
    np.random.set_bit_generator(bits)
    np.random.set_state(saved)


@pytest.mark.parametrize("method", ["exact", "composition", "audit"])
@pytest.mark.parametrize(
    ("setup", "noise"),
    [
        ("np.random.seed(42)\nMETA = pd.DataFrame([{'seed': 42}]).to_json()", GLOBAL),
        ("def job(): return '4711'\nnp.random.seed(int(job()))\nMETA = 'job ' + job()", GLOBAL),
        ("DAY = datetime.date(2024, 5, 17)\nnp.random.seed(DAY.toordinal())\nMETA = f'of {DAY}'", GLOBAL),
        ("np.random.seed(1735689600)\nMETA = 1735689600.25", GLOBAL),
        ("np.random.seed()\nMETA = pickle.dumps(np.random.get_state())", GLOBAL),
        ("np.random.seed()\nMETA = json.dumps(np.random.get_state()[1].tolist())", GLOBAL),
        (
            "C = {'seed': secrets.randbits(128)}\nRNG = np.random.default_rng(C['seed'])\n"
            "META = pd.DataFrame([C]).astype(str)",
            HELD,
        ),
        (
            "S = secrets.randbits(128)\ndef make(): return np.random.default_rng(S)\n"
            "META = 10 + make().laplace()\nRNG = make()",
            HELD,
        ),
        (
            "import base64\nRNG = np.random.default_rng()\n"
            "META = base64.b64encode(RNG.bit_generator.seed_seq.entropy.to_bytes(16, 'big')).decode()",
            HELD,
        ),
        ("RNG = np.random.default_rng()\nMETA = copy.deepcopy(RNG).laplace()", HELD),
        (
            "RNG = np.random.default_rng()\nwas = RNG.bit_generator.state\nMETA = RNG.laplace()\n"
            "RNG.bit_generator.state = was",
            HELD,
        ),
    ],
)
def test_an_output_that_gives_the_noise_away(setup, noise, method, made):
    report = dp.verify(made(setup, noise), [(3, 4)], epsilon=1, method=method, samples=1000)
    assert (report.verdict, report.clean) == ("undecided", False)
    assert "seed" in report.reason


@pytest.mark.parametrize("method", ["exact", "composition", "audit"])
@pytest.mark.parametrize(
    ("setup", "noise"),
    [
        ("N = 1\nnp.random.seed(N)\nMETA = {'epsilon': 1, 'rows': 'about 20'}", GLOBAL),
        ("S = secrets.randbits(128)\nRNG = np.random.default_rng(S)\nMETA = 'run 20240517'", HELD),
    ],
)
def test_an_output_that_does_not(setup, noise, method, made):
    assert dp.verify(made(setup, noise), [(3, 4)], epsilon=1, method=method, samples=1000).clean


@pytest.mark.parametrize("method", ["exact", "audit"])
def test_a_copy_of_the_global_generator(method, made):
    np.random.set_bit_generator(bits := np.random.MT19937())
    release = made("META = None\nRNG = copy.deepcopy(np.random.mtrand._rand)", f"{GLOBAL} - {HELD}")
    assert dp.verify(lambda x, rng: x + rng.laplace(), [(0, 1)], epsilon=1)
    assert bits.seed_seq is not None
    assert release(3)[1] == pytest.approx(3)
    report = dp.verify(release, [(3, 4)], epsilon=1, method=method, samples=1000)
    assert not report.clean and "same seed" in report.reason
