"""Runs tasks as a worker would, and their binaries on the HTP emulator."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from hexforge_toolchain import onnx_runner, tasks

SOCS = {
    "SM8350": {"name": "SM8350", "id": 30, "htpVersion": 68, "vtcmMb": 4},
    "SXR2230P": {"name": "SXR2230P", "id": 53, "htpVersion": 69, "vtcmMb": 8},
    "SM8550": {"name": "SM8550", "id": 43, "htpVersion": 73, "vtcmMb": 8},
    "SM8650": {"name": "SM8650", "id": 57, "htpVersion": 75, "vtcmMb": 8},
    "QCS9100": {"name": "QCS9100", "id": 77, "htpVersion": 73, "vtcmMb": 8},
}


def tensor(name, *shape, dtype="float32"):
    return {"name": name, "dtype": dtype, "shape": [str(size) for size in shape]}


IMAGE = [tensor("x", 1, 3, 16, 16)]


def graph(model, inputs=IMAGE, samples="", name="forward"):
    """A v1.TaskGraph. Its paths are absolute, so they hold whatever the task's folder is."""
    model_format = "MODEL_FORMAT_PT2" if model.suffix == ".pt2" else "MODEL_FORMAT_ONNX"
    return {"name": name, "model": str(model), "format": model_format, "inputs": inputs, "samples": str(samples)}


@dataclass
class Done:
    result: dict
    folder: Path

    @property
    def report(self):
        return self.succeeded().result["compile"]

    @property
    def failure(self):
        return self.result["failure"]

    @property
    def files(self):
        return [file["name"] for file in self.succeeded().result["files"]]

    @property
    def notices(self):
        return {notice["id"]: notice["text"] for notice in self.result["notices"]}

    @property
    def repairs(self):
        return {repair["name"]: repair for repair in self.report["repairs"]}

    @property
    def binary(self):
        return self.folder / self.report["binary"]

    def manifest(self, name="forward_0.json"):
        return json.loads((self.folder / name).read_text())

    def succeeded(self):
        assert "failure" not in self.result, self.result["failure"]
        return self


class Workbench:
    def __init__(self, folder):
        self.folder = folder
        self._steps = 0

    def _new_folder(self):
        self._steps += 1
        folder = self.folder / f"step{self._steps}"
        folder.mkdir()
        return folder

    def run(self, **task):
        outputs = self._new_folder()
        return Done(tasks.run(task, self.folder, outputs, print), outputs)

    def reference(self, task_graph):
        return self.run(reference={"graph": task_graph})

    def quantize(self, task_graph, precision, layers=(), no_repair=False, **more):
        """Without samples, on seeded values like the example."""
        if not task_graph["samples"]:
            task_graph = {"calibrationStandIn": "CALIBRATION_STAND_IN_RANDOM", **task_graph}
        task = {"graph": task_graph, "precision": precision, "layerPrecisions": list(layers), "noRepair": no_repair}
        return self.run(quantize=task | more)

    def compile(self, *graphs, socs=("SM8650",), **options):
        targets = [SOCS[soc] if isinstance(soc, str) else soc for soc in socs]
        return self.run(compile={"graphs": list(graphs), "socs": targets, "options": options})

    def build(self, task_graph, precision="fp16", layers=(), **options):
        """Quantizes if need be, and compiles."""
        if precision != "fp16":
            quantized = self.quantize(task_graph, precision, layers, options.get("noRepair", False))
            if "failure" in quantized.result:
                return quantized
            task_graph = {**task_graph, "model": str(quantized.folder / quantized.files[0])}
        return self.compile(task_graph, precision=precision, layerPrecisions=list(layers), **options)

    def sqnr(self, compiled, task_graph):
        """The lowest SQNR of any output, in dB, on the files of the graph's reference."""
        done = self.reference(task_graph).succeeded()
        reference = {**done.result["reference"], "samples": min(2, done.result["reference"]["samples"])}
        emulate = self._emulate_pte if compiled.binary.suffix == ".pte" else self._emulate_onnx
        folder = emulate(compiled.binary, task_graph["name"], reference, done.folder)
        assert len(list(folder.glob("output_*"))) == reference["samples"] * len(reference["outputs"])
        ratios = []
        for index, described in enumerate(reference["outputs"]):
            samples = range(reference["samples"])
            golden = np.array([read(done.folder / f"golden_{n}_{index}.raw", described) for n in samples], float)
            output = np.array([read(folder / f"output_{n}_{index}.raw", described) for n in samples], float)
            ratios.append(20 * np.log10(np.linalg.norm(golden) / (np.linalg.norm(golden - output) + 1e-12)))
        return np.min(ratios)

    def _emulate_onnx(self, binary, _method, reference, files):
        folder = self._new_folder()
        indices = range(len(reference["inputs"]))
        lines = [" ".join(f"{files}/input_{n}_{index}.raw" for index in indices) for n in range(reference["samples"])]
        (folder / "list.txt").write_text("\n".join(lines))
        onnx_runner.run(binary, folder / "list.txt", folder)
        return folder

    def _emulate_pte(self, binary, method_name, reference, files):
        import torch
        from executorch.runtime import Runtime

        folder = self._new_folder()
        method = Runtime.get().load_program(binary).load_method(method_name)
        for n in range(reference["samples"]):
            inputs = [read(files / f"input_{n}_{i}.raw", described) for i, described in enumerate(reference["inputs"])]
            for index, output in enumerate(method.execute([torch.from_numpy(array) for array in inputs])):
                assert output.is_contiguous()
                output.numpy().tofile(folder / f"output_{n}_{index}.raw")
        return folder


def read(path, described):
    return np.fromfile(path, described["dtype"]).reshape([int(size) for size in described["shape"]])
