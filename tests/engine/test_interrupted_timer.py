"""Ctrl-C at the very moment when the time limit's handler is set or taken away."""

import signal

import pytest

import exactdp as dp


@pytest.mark.skipif(not hasattr(signal, "SIGALRM"), reason="the limit is kept by a thread here")
@pytest.mark.parametrize("moment", range(4))
def test_the_handler_is_taken_away(moment, monkeypatch):
    real, before, changes = signal.signal, signal.getsignal(signal.SIGALRM), iter(range(100))

    def pressing(number, handler):
        due = number == signal.SIGALRM and next(changes) == moment
        if due and handler == before:
            signal.raise_signal(signal.SIGINT)
        old = real(number, handler)
        if due and handler != before:
            signal.raise_signal(signal.SIGINT)
        return old

    outer = real(signal.SIGINT, signal.default_int_handler)
    monkeypatch.setattr(signal, "signal", pressing)
    try:
        with pytest.raises(KeyboardInterrupt):
            dp.verify(lambda x, rng: x + rng.laplace(), [(0, 1)], epsilon=1)
        assert signal.getsignal(signal.SIGALRM) == before
    finally:
        real(signal.SIGINT, outer)
        real(signal.SIGALRM, before)
