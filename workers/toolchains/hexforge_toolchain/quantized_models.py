"""What goes with a quantized model from the step that makes it to the step that compiles it, and on to the user."""

import json
import shutil

from hexforge_toolchain.messages import Graph
from hexforge_toolchain.step import Step

# Beside the model, so that it is cached and passed on with it.
_NOTES = "report.json"


def save_notes(step: Step) -> None:
    (step.outputs / _NOTES).write_text(json.dumps({"repairs": step.repairs, "multiplyAdds": step.multiply_adds}))


def load_notes(quantized: Graph, step: Step) -> None:
    if not (path := quantized.model.with_name(_NOTES)).exists():
        return
    notes = json.loads(path.read_bytes())
    step.repairs += [{**repair, "graph": quantized.name} for repair in notes["repairs"]]
    step.multiply_adds.update(notes["multiplyAdds"])


def give_back(graphs: list[Graph], step: Step) -> None:
    """With any external data. A cached binary needs no earlier step, so its own result must hold them."""
    for graph in graphs:
        for path in graph.model.parent.glob(f"{graph.model.name}*"):
            shutil.copyfile(path, step.outputs / (f"{graph.name}.{path.name}" if len(graphs) > 1 else path.name))
