"""Quantizes real models in each way through the service, and prints their figures on held-out data.

Run it from the root, as `python -m tests.bench.quantizing FOLDER --aimet-python PYTHON`. The folder keeps the models,
the service's data and each job, so a second run does only what is missing.
"""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.bench import zoo
from tests.bench.quantizing import cells, table
from tests.support.service import Service


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--aimet-python", type=Path, required=True, help="a Python that has aimet-onnx")
    parser.add_argument("--only", nargs="+", default=[""], help="run only these jobs, in this order, such as e5-auto")
    parser.add_argument("--no-run", action="store_true", help="only report the jobs that have ended")
    parser.add_argument("--page", type=Path, help="a Markdown page whose table to rewrite")
    options = parser.parse_args()
    folder = options.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    paths = {(model, way): cells.job_file(folder, model, way) for model in cells.MODELS for way in model.ways}
    missing = {cell: path for part in options.only for cell, path in paths.items() if part in path.stem}
    missing = {cell: path for cell, path in missing.items() if not (options.no_run or path.exists())}
    if missing:
        for model, _ in missing:
            cells.export(folder, model)
        service = Service(folder, worker=["--step-memory", "8G"], farm=None)
        with service, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(lambda cell: cells.run(service, folder, cell[0], cell[1], options.aimet_python), missing))
    print(text := table.markdown(folder))
    if options.page:
        zoo.rewrite_page(options.page, "quantizing", text)


if __name__ == "__main__":
    main()
