"""The search against a compiler whose faults the tests plant."""

import math
import random

import pytest
from hexforge_toolchain.layer_precisions import Layer
from hexforge_toolchain.messages import Origin
from hexforge_toolchain.repair import bisection
from hexforge_toolchain.repair.parts import ON_CPU, Operator, Role
from hexforge_toolchain.repair.probes import Outcome, OutOfTime
from hexforge_toolchain.repair.search import Search


def chain(kinds, forms=()):
    """Node `n` is named str(n), and is like the others of its kind."""
    return [
        Operator(str(n), Role.COMPUTES, [f"v{n}"], [f"v{n + 1}"], Origin("", "", ""), Layer("", [], []), kind, [*forms])
        for n, kind in enumerate(kinds)
    ]


class Compiler:
    """It fails on a part that holds all the nodes of a fault, unless one of those has a form that cures."""

    def __init__(self, *faults, cures=(ON_CPU,), most_tries=math.inf):
        self.faults, self.cures, self.most_tries, self.tries = faults, cures, most_tries, 0

    def __call__(self, part, mends):
        self.tries += 1
        if self.tries > self.most_tries:
            raise OutOfTime
        sound = {node for node, form in mends.items() if form in self.cures}
        fails = any({*fault} <= {*part} - sound for fault in self.faults)
        return Outcome("fails" if fails else "", partitions=int(any(mends.get(node) != ON_CPU for node in part)))


@pytest.mark.parametrize("seed", range(40))
def test_bisection_finds_just_the_nodes_at_fault_in_few_tries(seed):
    generator = random.Random(seed)
    items = tuple(map(str, range(generator.randint(10, 3000))))
    start = generator.randrange(len(items) - 8)
    guilty = tuple(items[at] for at in sorted(generator.sample(range(start, start + 8), generator.randint(1, 3))))
    compiler = Compiler(guilty)
    assert bisection.smallest(items, lambda part: bool(compiler(part, {}).fault)) == guilty
    assert compiler.tries < 2 * math.log2(len(items)) + 20


def test_what_needs_most_of_the_model_is_no_fault_of_single_nodes():
    search = Search(chain(range(500)), [], Compiler(("3", "490")))
    assert (search.run(), search.findings) == (False, [])


def test_each_fault_is_found_and_only_one_node_of_each_is_moved():
    search = Search(chain(range(100)), [], Compiler(("7",), ("49", "50"), ("98",)))
    assert search.run()
    assert {finding.part for finding in search.findings} == {("7",), ("49", "50"), ("98",)}
    assert search.mends() == dict.fromkeys(("7", "50", "98"), ON_CPU)


def test_another_form_is_taken_before_the_cpu():
    search = Search(chain(range(9), ["flattened", "decomposed"]), [], Compiler(("4",), cures=(ON_CPU, "decomposed")))
    assert (search.run(), search.mends()) == (True, {"4": "decomposed"})


def test_a_fault_in_many_like_blocks_takes_one_try_for_each_and_spares_a_sound_one():
    faulty = [str(10 * block + 3) for block in range(24) if block != 5]
    compiler = Compiler(*zip(faulty, strict=True))
    search = Search(chain([*range(10)] * 24), [], compiler)
    assert (search.run(), list(search.mends()), len(search.findings)) == (True, faulty, 1)
    assert compiler.tries < 24 + 20


def test_a_part_that_fails_only_when_cut_out_is_left_alone():
    def compiler(part, mends):
        cut_badly = "1" in part and len(part) < 8 and "1" not in mends
        return Outcome("fails" if cut_badly or ("6" in part and "6" not in mends) else "", partitions=1)

    search = Search(chain(range(8)), [], compiler)
    assert (search.run(), search.mends()) == (True, {"6": ON_CPU})


def test_moving_everything_mends_nothing():
    search = Search(chain(range(1)), [], Compiler(("0",)))
    assert (search.run(), search.mends(), search.findings[0].part) == (False, {}, ("0",))


def test_what_was_found_in_time_is_kept():
    search = Search(chain(range(64)), [], Compiler(("0",), ("63",), most_tries=12))
    with pytest.raises(OutOfTime):
        search.run()
    assert search.mends() == {"0": ON_CPU}
