"""What goes with a quantized model from the step that makes it to the step that compiles it, and on to the user."""

import hashlib
import json
import shutil

import onnx

from hexforge_toolchain.formats.onnx.model import find_all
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
        given = step.outputs / (f"{graph.name}.{graph.model.name}" if len(graphs) > 1 else graph.model.name)
        if not (data := graph.model.with_name(f"{graph.model.name}.data")).exists():
            shutil.copyfile(graph.model, given)
            continue
        # The model's file is renamed for the user, and another model's may lie in the same folder.
        with data.open("rb") as file:
            name = f"quantized.{hashlib.file_digest(file, 'sha256').hexdigest()[:16]}.data"
        shutil.copyfile(data, step.outputs / name)
        proto = onnx.load(graph.model, load_external_data=False)
        for entry in (entry for tensor in find_all(proto, onnx.TensorProto) for entry in tensor.external_data):
            if entry.key == "location":
                entry.value = name
        given.write_bytes(proto.SerializeToString())
