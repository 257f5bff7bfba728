"""How many models come out right and wholly on the NPU, by Hexforge and by the vendor alone? See README.md here.

It exits with 1 if a binary that passed Hexforge's check is below that check's gate on fresh inputs, and with 3 if a
case got no result.
"""

import argparse
import fnmatch
import json
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.bench.coverage import isolation, suites, tables, trial
from tests.support.service import Service


def parse():
    parser = argparse.ArgumentParser(prog="python -m tests.bench.coverage", description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps the models and each case's result")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, help="a seeded sample of this many cases of each suite")
    parser.add_argument("--only", nargs="+", metavar="SUITE[/CASE]", help="such as onnx, text/bert or 'timm/*vit'")
    parser.add_argument("--again", action="store_true", help="forget the chosen cases' results first")
    parser.add_argument("--prepare", action="store_true", help="only make the models")
    parser.add_argument("--page", type=Path, help="rewrite this page's tables, from all results that the folder has")
    flags = parser.parse_args()
    if flags.count is not None and flags.count < 1:
        parser.error("--count must be at least 1")
    flags.folder = flags.folder.absolute()
    flags.sample = flags.folder / (f"seed-{flags.seed}" + (f"-count-{flags.count}" if flags.count else ""))
    flags.only = list(_patterns(parser, flags.only or ["*"]))
    return flags


def _patterns(parser, only):
    for suite_pattern, _, case_pattern in (each.partition("/") for each in only):
        if not (found := [suite for suite in suites.SUITES if fnmatch.fnmatch(suite.name, suite_pattern)]):
            parser.error(f"{suite_pattern} is none of {', '.join(suite.name for suite in suites.SUITES)}")
        yield from ((suite, case_pattern or "*") for suite in found)


def choose(flags):
    cases = []
    for suite, pattern in flags.only:
        made = suites.cases(suite, flags.sample / "models", flags.count, flags.seed)
        cases += [case for case in made if fnmatch.fnmatch(case.model.stem, pattern) and case not in cases]
    return cases


def try_case(service, case, kept):
    try:
        result = trial.result(service, case, kept.with_suffix(".out"))
    except Exception as error:
        print(f"{case.name}\tno result: {error}", flush=True)
        return
    suites.write_json(kept, result)
    sides = [f"{side}: {result[side]['outcome']} ({result[side]['cause']})" for side in ("ours", "vendor")]
    print("\t".join([case.name, *sides]), flush=True)


def run(service, kept):
    # Its cache may hold what an older Hexforge made.
    shutil.rmtree(service.data, ignore_errors=True)
    # One more than there are cores, since a case also waits for its uploads and downloads.
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)) + 1)
    with service:
        try:
            list(pool.map(lambda each: try_case(service, *each), kept))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def read(paths):
    results = {suite: {} for suite in suites.SUITES}
    for path in sorted(paths):
        (suite,) = [suite for suite in results if suite.name == path.parent.name]
        results[suite][path.stem] = json.loads(path.read_text())
    return {suite: cases for suite, cases in results.items() if cases}


def main():
    flags = parse()
    # It keeps the environment as it is now, as a user's service would have it.
    service = Service(flags.folder, farm=None)
    isolation.prepare()
    if not (cases := choose(flags)):
        print("--only matches no case", file=sys.stderr)
        return 2
    if flags.prepare:
        return 0
    folder = flags.sample / "results"
    kept = [(case, folder / f"{case.name}.json") for case in cases]
    for _, path in kept:
        path.parent.mkdir(parents=True, exist_ok=True)
        if flags.again:
            path.unlink(missing_ok=True)
    if open_cases := [(case, path) for case, path in kept if not path.exists()]:
        run(service, open_cases)
    results = read(path for _, path in kept if path.exists())
    print(f"\n{tables.misses(results)}\n\n{tables.summary(results)}")
    if missing := [case.name for case, path in kept if not path.exists()]:
        print(f"No result, so run this again: {', '.join(missing)}")
        return 3
    if flags.page:
        flags.page.write_text(tables.rewritten(flags.page.read_text(), read(folder.glob("*/*.json"))))
    below = [f"{s.name}/{name}" for s, each in results.items() for name in each if each[name]["ours"]["belowGate"]]
    if below:
        print(f"Passed the check, but below its gate on fresh inputs: {', '.join(below)}")
    return 1 if below else 0


if __name__ == "__main__":
    sys.exit(main())
