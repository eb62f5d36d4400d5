"""Objects within the code's reach that raise when they are asked the usual questions."""

import io
import logging
import weakref

import pytest

import exactdp as dp


class Settings(dict):
    __getattr__ = dict.__getitem__


def detached():
    wrapper = io.TextIOWrapper(io.BytesIO())
    wrapper.detach()
    return wrapper


def test_settings_that_are_read_as_attributes():
    settings = Settings(epsilon=2)
    loss = dp.privacy_loss(lambda x, rng: x[0] + rng.laplace(scale=1 / settings.epsilon), [([0], [1])])
    assert float(loss.epsilon()) == pytest.approx(2)


@pytest.mark.parametrize("method", ["exact", "audit"])
def test_a_logger_adapter(method):
    log = logging.LoggerAdapter(logging.getLogger("counts"), {"job": "counts"})

    def mechanism(x, rng):
        log.info("releasing")
        return x + rng.laplace()

    assert dp.verify(mechanism, [(0, 1)], epsilon=1, method=method, samples=1000).clean


@pytest.mark.parametrize("make", [detached, lambda: weakref.proxy(Settings())])
def test_an_object_that_has_lost_its_contents(make):
    held = [make()]
    report = dp.verify(lambda x, rng: len(held) * x + rng.laplace(), [(0, 1)], epsilon=1, samples=1000)
    assert report.clean
