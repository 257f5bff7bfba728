"""Results as Markdown. They come as a dictionary by suite, of dictionaries by case."""

import re
from collections import Counter, defaultdict

from tests.bench.coverage.trial import ON_NPU, OUTCOMES, REFUSED, WITH_CPU, WRONG

_AS_IT_IS = "On the NPU as it is"
_OTHERWISE = {WITH_CPU: "On the CPU", REFUSED: "Refused", WRONG: "Passed, but wrong"}


def summary(results):
    rows = []
    for suite, cases in results.items():
        for side, title in (("ours", "Hexforge"), ("vendor", "the vendor")):
            counts = Counter(result[side]["outcome"] for result in cases.values())
            cells = [f"{counts[ON_NPU]} ({counts[ON_NPU] / len(cases):.0%})", *(counts[each] for each in OUTCOMES[1:])]
            rows.append([*((suite.title, len(cases)) if side == "ours" else ("", "")), title, *cells])
    outcomes = ("Right, and wholly on the NPU", "Right, with CPU nodes", "Refused", "Passed, but wrong")
    return _table(("Suite", "Cases", "By", *outcomes), rows)


def misses(results):
    rows = []
    for suite, cases in results.items():
        alike = defaultdict(list)
        for name, result in cases.items():
            if (ours := result["ours"])["outcome"] != ON_NPU:
                alike[ours["outcome"], ours["cause"]].append(name)
        rows += [[suite.name, *why, _code(names)] for why, names in sorted(alike.items())]
    return _table(("Suite", "Outcome", "Cause", "Cases"), rows)


def operators(results):
    sections = []
    for suite, cases in results.items():
        if suite.of_operators:
            groups = defaultdict(set)
            for result in cases.values():
                groups[_fate(result)].update(result["operators"])
            rows = [[fate, _code(names)] for (_, fate), names in sorted(groups.items()) if names]
            sections.append(f"### {suite.title}\n\n{_table(('Outcome', 'Operators'), rows)}")
    named = {True: set(), False: set()}
    for suite, cases in results.items():
        for result in cases.values():
            if suite.of_operators or result["ours"]["outcome"] == ON_NPU:
                named[suite.of_operators].update(result["operators"])
    if others := named[False] - named[True]:
        title = "### PyTorch's other operators, in architectures that are right and wholly on the NPU"
        sections.append(f"{title}\n\n{_code(others)}")
    return "\n\n".join(sections)


def rewritten(page, results):
    """The page with new text between each `<!-- NAME -->` and the next `<!-- end -->`."""
    for part in (summary, misses, operators):
        marked = f"(?s)(?<=<!-- {part.__name__} -->\n).*?(?=<!-- end -->)"
        if not (found := re.search(marked, page)):
            raise ValueError(f"The page has no <!-- {part.__name__} --> with an <!-- end --> after it.")
        page = f"{page[: found.start()]}\n{part(results)}\n\n{page[found.end() :]}"
    return page


def _fate(result):
    """Its place in the table, and its words."""
    ours = result["ours"]
    if ours["outcome"] != ON_NPU:
        return 1 + OUTCOMES.index(ours["outcome"]), _OTHERWISE[ours["outcome"]]
    if result["vendor"]["outcome"] == ON_NPU:
        return 0, _AS_IT_IS
    return 1, f"On the NPU by {_code(set(ours['repairs']))}"


def _code(names):
    return ", ".join(f"`{name}`" for name in sorted(names))


def _table(head, rows):
    lines = [f"| {' | '.join(str(cell).replace('|', '/') for cell in row)} |" for row in (head, *rows)]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])
