"""PyTorch's draws, arithmetic on noisy tensors, and what the adapter must refuse."""

import copy
import math
import secrets
import threading

import pytest
import torch
from torch import distributions, nn
from torch.nn import functional

import exactdp as dp

PAIR = [(torch.tensor([0.0, 0.0]), torch.tensor([0.0, 1.0]))]
LOG3 = math.log(3)


def loss(mechanism, delta=0):
    return float(dp.privacy_loss(mechanism, PAIR).epsilon(delta))


def verdict(mechanism, epsilon=2, delta=1e-5):
    return dp.verify(mechanism, PAIR, epsilon=epsilon, delta=delta, method="exact")


@pytest.fixture
def untested_samplers(monkeypatch):
    monkeypatch.setattr("exactdp.engine.checks.samplers.Samplers.test", lambda self: None)


GAUSSIAN = {
    "randn": lambda x, s: x + s * torch.randn(2),
    "randn_like": lambda x, s: x + s * torch.randn_like(x),
    "normal": lambda x, s: torch.normal(x, s),
    "normal of a size": lambda x, s: x + torch.normal(0, s, (2,), dtype=torch.float64),
    "normal_": lambda x, s: x.add_(torch.empty_like(x).normal_(0, s)),
    "Normal": lambda x, s: distributions.Normal(x, s).rsample(),
}


@pytest.mark.parametrize("noisy", GAUSSIAN.values(), ids=GAUSSIAN)
def test_gaussian_noise(noisy, gaussian_epsilon):
    report = verdict(lambda x: noisy(x, 2.0))
    assert report.verdict == "holds" and float(report.loss) == pytest.approx(gaussian_epsilon(0.5))
    assert any("`torch." in line and "ideal law" in line for line in report.assumptions)


@pytest.mark.parametrize("noisy", GAUSSIAN.values(), ids=GAUSSIAN)
def test_gaussian_noise_that_is_too_small(noisy, untested_samplers):
    assert verdict(lambda x: noisy(x, 1.98)).verdict == "violated"


def difference(draw):
    return draw(torch.empty(2)) - draw(torch.empty(2))


# Each is right at k = 1, with this loss, and leaks more at any larger k.
PURE = {
    "Laplace": (lambda x, k: distributions.Laplace(x, 1 / k).sample(), 1),
    "exponential_": (lambda x, k: x + difference(lambda t: t.exponential_(k)), 1),
    "geometric_": (lambda x, k: (x + difference(lambda t: t.geometric_(0.5 * k))).long(), math.log(2)),
    "Geometric": (
        lambda x, k: x + difference(lambda _: distributions.Geometric(0.5 * k).sample((2,))),
        math.log(2),
    ),
    "rand": (lambda x, k: torch.where(torch.rand(2) < 0.75 * k, x, 1 - x), LOG3),
    "uniform_": (lambda x, k: bool(torch.empty(1).uniform_(0, 4) < 3 * k) == bool(x[1]), LOG3),
    "bernoulli": (lambda x, k: torch.bernoulli(0.25 + 0.5 * k * x), LOG3),
    "bernoulli_": (lambda x, k: (x - torch.empty(2).bernoulli_(0.25 / k)).abs(), LOG3),
    "randint": (lambda x, k: bool(torch.randint(int(4 * k), ())) == bool(x[1]), LOG3),
    "randperm": (lambda x, k: bool(torch.randperm(int(4 * k))[0]) == bool(x[1]), LOG3),
    "multinomial": (lambda x, k: torch.multinomial(1 + 2 * k * x, 1), math.log(2)),
    "Categorical": (lambda x, k: distributions.Categorical(1 + 2 * k * x).sample(), math.log(2)),
    "Gumbel": (
        lambda x, k: (x * k + distributions.Gumbel(0, 1).sample((2,))).argmax(),
        math.log((1 + math.e) / 2),
    ),
}


@pytest.mark.parametrize("release, expected", PURE.values(), ids=PURE)
def test_each_draw_and_a_fault_around_it(release, expected, request):
    assert loss(lambda x: release(x, 1)) == pytest.approx(expected)
    request.getfixturevalue("untested_samplers")
    assert verdict(lambda x: release(x, 1.25), expected + 1e-6, 0).verdict == "violated"


@pytest.mark.filterwarnings("ignore:.*previously registered kernel")
def test_a_native_sampler_with_the_wrong_scale_is_caught():
    def narrow(tensor, mean=0.0, std=1.0, *, generator=None):
        uniform = torch.rand(tensor.shape, dtype=torch.float64, generator=generator)
        return tensor.copy_(mean + 0.7 * std * torch.special.ndtri(uniform))

    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("normal_", narrow, "CPU")
        report = verdict(lambda x: GAUSSIAN["normal_"](x, 2.0))
    assert report.verdict == "undecided" and "do not fit its declared law" in report.reason


def in_place(y):
    whole = torch.zeros(3, 2)
    whole[1] = y
    whole.T[0] += 1
    return whole.mul_(2).sub_(y, alpha=3)


def through_autograd(y):
    weight = nn.Parameter(y.clone())
    functional.mse_loss(functional.linear(torch.eye(2), weight[None]), torch.ones(2, 1)).backward()
    return weight.grad


def through_lists(y):
    (weight := nn.Parameter(torch.ones(2))).grad = y
    torch.optim.SGD([weight], lr=0.5, momentum=0.5, weight_decay=0.25, foreach=True).step()
    return weight.detach()


WHOLE = {
    "foreach": through_lists,
    "lists": lambda y: (y.tolist(), y[0].item(), float(y[1]), y.numpy().copy()),
    "moves": lambda y: (torch.stack([y, y.flip(0)]).tril(), y[[1, 1]], y.repeat(2).roll(1)),
    "copies": lambda y: (torch.tensor([y[1], y[0]]), copy.deepcopy(y), y.new_tensor(y.tolist()), y.double()),
    "products": lambda y: (torch.tensor([[1.0, 0], [3, 4]]) @ y, torch.einsum("i,j", y, torch.ones(2))),
    "sums": lambda y: (y.cumsum(0), y.mean(), (2 - y) / 4, y.lerp(torch.ones(2), 0.25)),
    "clamp": lambda y: y.clamp(-1, 2),
    "relu": lambda y: y.relu(),
    "round": lambda y: y.round().int(),
    "in place": in_place,
    "autograd": through_autograd,
}


def laplace(x, rng):
    return x + torch.from_numpy(rng.laplace(size=2)).float()


@pytest.mark.parametrize("step", WHOLE.values(), ids=WHOLE)
def test_steps_that_keep_the_loss(step):
    assert loss(lambda x, rng: step(laplace(x, rng))) == pytest.approx(1)


WINNERS = {
    "argmax": lambda y: y.argmax(),
    "max": lambda y: y.max(0).indices,
    "topk": lambda y: y.topk(1).indices.tolist(),
    "argsort": lambda y: y.argsort().tolist(),
    "compare": lambda y: bool(y[0] > y[1]),
}


@pytest.mark.parametrize("step", WINNERS.values(), ids=WINNERS)
def test_which_is_larger(step):
    # A difference of two Laplace draws is above 1 with probability 3/(4e).
    assert loss(lambda x, rng: step(laplace(x, rng))) == pytest.approx(math.log(2 * math.e / 3))


@pytest.mark.parametrize(
    "step", [torch.sigmoid, torch.tanh, torch.norm, torch.std, functional.gelu, lambda y: y.softmax(0)]
)
def test_last_steps_are_bounded(step):
    assert verdict(lambda x, rng: step(laplace(x, rng)), 1, 0).verdict == "holds"
    assert verdict(lambda x, rng: step(laplace(x, rng)) + x, 1, 0).verdict != "holds"


def test_a_last_step_with_the_data_as_its_setting_does_not_hold():
    def release(x, rng):
        return functional.softplus(laplace(x, rng), beta=1 + x[1].item())

    assert verdict(release, 1, 0).verdict != "holds"


BEYOND_24_BITS = {
    "integers": lambda x: torch.tensor([x]) + 100 * torch.randn(1),
    "a number": lambda x: 100 * torch.randn(1) + x,
    "a double": lambda x: (100 * torch.randn(1)).add_(torch.tensor(float(x), dtype=torch.float64)),
    "a mean": lambda x: torch.normal(float(x), 100, (1,)),
}


@pytest.mark.parametrize("release", BEYOND_24_BITS.values(), ids=BEYOND_24_BITS)
def test_the_data_are_cast_before_the_noise_is_added(release, gaussian_epsilon, untested_samplers):
    found = dp.privacy_loss(release, [(2**24 + 1, 2**24 + 2)]).epsilon(1e-5)
    assert float(found) == pytest.approx(gaussian_epsilon(2 / 100))


def test_many_coins_cost_few_paths():
    def flip(bits):
        return torch.where(torch.rand(len(bits)) < 0.75, bits, 1 - bits)

    bits = torch.zeros(30, dtype=torch.long)
    assert float(dp.privacy_loss(flip, [(bits, torch.eye(30)[0].long())]).epsilon()) == pytest.approx(LOG3)


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_dropout_is_seen(mode):
    def release(x):
        with mode():
            return functional.dropout(x, 0.75).tolist()

    assert float(dp.privacy_loss(release, PAIR).delta(0)) == pytest.approx(0.25)


def test_dropout_inside_attention_is_seen():
    def release(x, chance):
        x = x[1].expand(1, 1, 1, 1)
        return functional.scaled_dot_product_attention(x, x, x, dropout_p=chance).item()

    for chance in (0, 0.75):
        assert float(dp.privacy_loss(lambda x, p=chance: release(x, p), PAIR).delta(0)) == 1 - chance


def noisy(x, generator=None):
    return x + 2 * torch.randn(2, generator=generator)


def seeded(x):
    torch.manual_seed(3)
    return noisy(x)


def seeded_afresh(x):
    (generator := torch.Generator()).seed()
    return noisy(x, generator)


def seed_released(x):
    seed = (generator := torch.Generator()).seed()
    return noisy(x, generator), seed


def twins(x):
    seed = secrets.randbits(63)
    first, second = (torch.Generator().manual_seed(seed) for _ in range(2))
    return noisy(x, first) - noisy(0, second)


def copied(x):
    (generator := torch.Generator()).seed()
    twin = copy.copy(generator)
    return noisy(x, generator) - noisy(0, twin)


def forked(x):
    with torch.random.fork_rng():
        return noisy(x)


KNOWN, UNSURE = torch.Generator().manual_seed(5), torch.Generator()
UNSURE.seed()
SEEDS = {
    "seeded": (seeded, "violated"),
    "seeded for the next call": (lambda x: (noisy(x), torch.manual_seed(0))[0], "undecided"),
    "new generator": (lambda x: noisy(x, torch.Generator()), "violated"),
    "made before": (lambda x: noisy(x, KNOWN), "violated"),
    "seeded afresh": (seeded_afresh, "holds"),
    "seeded by secrets": (lambda x: noisy(x, torch.Generator().manual_seed(secrets.randbits(63))), "holds"),
    "few bits": (lambda x: noisy(x, torch.Generator().manual_seed(secrets.randbits(16))), "undecided"),
    "seeded before": (lambda x: noisy(x, UNSURE), "undecided"),
    "seed released": (seed_released, "undecided"),
    "twins": (twins, "undecided"),
    "copied": (copied, "undecided"),
    "forked": (forked, "undecided"),
    "initial_seed": (lambda x: (noisy(x), torch.initial_seed() % 2), "undecided"),
    "state": (lambda x: (torch.get_rng_state()[8].item(), noisy(x)), "undecided"),
}


@pytest.mark.parametrize("release, expected", SEEDS.values(), ids=SEEDS)
def test_seeds(release, expected, untested_samplers):
    assert verdict(release).verdict == expected


def shared_with_numpy(x):
    array = x.numpy()
    x += 2 * torch.randn(2)
    return bool(array[1] > 100)


UNKNOWN = {
    "rrelu": lambda x: functional.rrelu(-x, training=True),
    "native_dropout": lambda x: torch.native_dropout(x, 0.5, True)[0],
    "empty": lambda x: 0 * torch.empty(2),
    "Tensor": lambda x: torch.Tensor(2),
    "resize_": lambda x: torch.zeros(1).resize_(3),
    "data_ptr": lambda x: x.data_ptr() > 0,
    "half": lambda x: torch.randn(2, dtype=torch.float16),
    "bits of noise": lambda x: torch.randn(2).view(torch.int32),
    "text": lambda x: str(torch.randn(2)),
    "apply_": lambda x: torch.randn(2).apply_(abs),
    "shared": shared_with_numpy,
    "setting": lambda x: torch.set_num_threads(1),
    "rare": lambda x: torch.rand(1) < 1e-9,
    "rare number": lambda x: torch.rand(1).item() < 1e-9,
    "uneven": lambda x: torch.randint(10**8, ()),
    "rare pick": lambda x: torch.multinomial(torch.tensor([1, 1e-9]), 2, replacement=True),
    "rare coin": lambda x: torch.empty(1).bernoulli_(1e-9),
}


@pytest.mark.parametrize("step", UNKNOWN.values(), ids=UNKNOWN)
def test_what_is_not_known_is_refused_even_on_a_rare_path(step, untested_samplers):
    def rarely(x, rng):
        return step(torch.zeros(2)) if rng.random() < 1e-12 else noisy(x)

    assert verdict(rarely).verdict == "undecided"


def test_a_rare_coin_has_its_probability_on_the_grid():
    coin = dp.distribution(lambda p: torch.bernoulli(torch.tensor(p)).item(), 1e-9)
    assert float(coin.probability(1.0)) == 2**-24


def test_a_model_made_before_is_a_constant_and_is_left_as_it_was(gaussian_epsilon):
    model = nn.Linear(2, 1, bias=False)
    before, state = model.weight.tolist(), torch.get_rng_state()

    def release(x):
        model.zero_grad()
        model(x).sum().backward()
        return noisy(model.weight.grad[0])

    assert loss(release, 1e-5) == pytest.approx(gaussian_epsilon(0.5))
    assert model.weight.tolist() == before and model.weight.grad is None
    assert torch.equal(torch.get_rng_state(), state) or threading.active_count() > 1


def counting():
    calls = torch.zeros(1)
    return lambda x: noisy(x) if calls.add_(1) < 10**6 else x


def accumulating():
    total = torch.zeros(2)
    return lambda x: total.add_(noisy(x)).clone()


def normalising():
    layer = nn.BatchNorm1d(1)
    return lambda x: (layer(x[:, None]), noisy(x) + 1e-9 * layer.running_mean)[1]


def with_momentum():
    weight = nn.Parameter(torch.zeros(2))
    optimizer = torch.optim.SGD([weight], lr=1, momentum=0.5)

    def step(x):
        weight.data, weight.grad = torch.zeros(2), x
        optimizer.step()
        return noisy(weight.detach())

    return step


def gathering_gradients():
    weight = nn.Parameter(torch.zeros(2))

    def step(x):
        (weight * x).sum().backward()
        return noisy(x) if weight.grad.sum() < 10**6 else x

    return step


@pytest.mark.parametrize("make", [counting, accumulating, normalising, with_momentum, gathering_gradients])
def test_state_is_refused(make, untested_samplers):
    with pytest.raises(dp.Unsupported, match="earlier call"):
        dp.privacy_loss(make(), PAIR)


@pytest.mark.parametrize("method", ["exact", "audit"])
def test_the_global_seed_in_the_output(method):
    run = 20240117

    def mechanism(count):
        return run, count + 5 * torch.randn(())

    with torch.random.fork_rng():
        torch.manual_seed(run)
        report = dp.verify(mechanism, [(3, 4)], epsilon=1, delta=1e-5, method=method, samples=1000)
        assert (report.verdict, report.clean) == ("undecided", False)
        noise = 5 * torch.randn((), generator=torch.Generator().manual_seed(run))
        assert float(mechanism(3)[1] - noise) == pytest.approx(3)


def test_an_audit_of_a_twin_of_the_global_generator():
    with torch.random.fork_rng():
        twin = torch.Generator().manual_seed(torch.seed())

        def mechanism(x):
            return 5 * torch.randn(()), x + 5 * torch.randn((), generator=twin)

        assert float(torch.diff(torch.stack(mechanism(1)))) == pytest.approx(1, abs=1e-4)
        assert not dp.verify(mechanism, [(0, 1)], epsilon=1, delta=1e-5, method="audit", samples=1000).clean
