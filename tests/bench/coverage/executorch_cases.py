"""A seeded sample of ExecuTorch's operator suite, taken from its installed package."""

import importlib
import inspect
import pkgutil
import random
from types import SimpleNamespace

import torch

from tests.bench.coverage import exporting

_COUNT, _CALIBRATION_SAMPLES = 100, 20


def _executorch_tests():
    from executorch.backends.test.suite import operators

    for found in pkgutil.iter_modules(operators.__path__):
        module = importlib.import_module(f"{operators.__name__}.{found.name}")
        for name, test in sorted(vars(module).items()):
            if name.startswith("test_") and inspect.isfunction(test):
                yield name.removeprefix("test_"), test


def _models_of(test, seed):
    """What the test would lower: pairs of a module and its inputs."""
    torch.manual_seed(seed)
    pairs = []
    runner = SimpleNamespace(
        _flow=SimpleNamespace(quantize=False),
        lower_and_run_model=lambda model, inputs, **_: pairs.append((model, inputs)),
    )
    test(runner, *[torch.float32] * ("dtype" in inspect.signature(test).parameters))
    return pairs


def save(folder, count, seed):
    """One model of each test. Its other inputs are those that the test draws with other seeds."""
    generator = random.Random(seed)
    tests = list(_executorch_tests())
    generator.shuffle(tests)
    saved = []
    for name, test in tests:
        if len(saved) == (count or _COUNT):
            break
        try:
            pairs = _models_of(test, 0)
            index = generator.randrange(len(pairs))
            model, example = pairs[index]
            fresh, *calibration = (_models_of(test, 1 + n)[index][1] for n in range(1 + _CALIBRATION_SAMPLES))
            saved.append(exporting.save(folder / f"{name}_{index}.pt2", model.eval(), example, fresh, calibration))
        except Exception as error:
            print(f"{name} cannot be exported: {str(error)[:80]!r}")
    return saved
