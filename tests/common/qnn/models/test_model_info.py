import gzip
import io
import json
import random
import struct
import zipfile
from importlib.metadata import version

import numpy as np
import onnx
import onnxruntime
import pytest
import safetensors.numpy
from onnx import TensorProto, helper

from tests.common.qnn.models import files
from tests.common.qnn.models.files import PROGRAM, in_folder, onnx_file, onnx_model, tensor, unpack, zipped

TOOLCHAIN = {name: version(name) for name in ("torch", "onnxruntime")}
X = tensor("x", [1])


def test_a_pt2_gives_its_tensor_inputs_in_flattened_order(exports, preflight):
    found = preflight(exports["dynamic.pt2"])
    assert found["format"] == "MODEL_FORMAT_PT2"
    assert found["torchVersion"].startswith(TOOLCHAIN["torch"])
    types = [(tensor["name"], tensor["dtype"]) for tensor in found["inputs"]]
    assert types == [("x", "float32"), ("pair_odd", "float16"), ("pair_ids_0", "int64"), ("mask", "bool")]


@pytest.mark.parametrize("kind", ["plain.pt2", "strict.pt2", "decomposed.pt2", "plain.onnx"])
def test_a_float_export_passes(exports, preflight, kind):
    found = preflight(exports[kind], versions=TOOLCHAIN)
    assert (found.causes, found.shapes, found["quantized"]) == ([], {"x": [1, 3, 8, 8]}, False)


def test_quantized_models_are_told_from_float_ones(exports, preflight):
    qdq = onnx_file(X, nodes=[helper.make_node("DequantizeLinear", ["x", "scale"], ["y"])])
    for model in (exports["pt2e.pt2"], exports["qat.pt2"], qdq):
        found = preflight(model)
        assert (found["quantized"], found.causes) == (True, [])
    assert preflight(exports["observed.pt2"]).causes == ["unconverted_qat"]


def test_inputs_that_no_binary_takes_are_named(exports, preflight):
    found = preflight(exports["number.pt2"])
    assert found.causes == ["unsupported_input"] * 2
    assert "model.float()" in found.text
    found = preflight(onnx_file(X, tensor("words", [1], TensorProto.STRING)))
    assert found.causes == ["unsupported_input"]
    assert "'words'" in found.text


def test_an_onnx_initializer_is_no_input(preflight):
    weight = helper.make_tensor("w", TensorProto.FLOAT, [1], [1.0])
    model = onnx_file(tensor("w", [1]), tensor("ids", [2, 5], TensorProto.INT32), tensor("t", []), initializer=[weight])
    found = preflight(model)
    assert (found.shapes, found["inputs"][0]["dtype"], found.causes) == ({"ids": [2, 5], "t": []}, "int32", [])


def saved(save, *arrays):
    buffer = io.BytesIO()
    save(buffer, *arrays)
    return buffer.getvalue()


LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\r\noid sha256:" + b"0" * 64 + b"\r\nsize 46827520\r\n"
FOREIGN = {
    "empty": (b"", "empty_file"),
    "lfs": (LFS_POINTER, "git_lfs_pointer"),
    "html": (b"\xef\xbb\xbf\n<!DOCTYPE html><title>Sign in</title>", "html_page"),
    "utf16_html": ("<HTML></HTML>".encode("utf-16"), "html_page"),
    "safetensors": (safetensors.numpy.save({"w": np.ones(2)}), "safetensors_file"),
    "gguf": (b"GGUF\x03\0\0\0", "gguf_file"),
    "pte": (b"\x38\0\0\0ET12eh00", "already_compiled"),
    "npz": (saved(np.savez, np.ones(2)), "numpy_file"),
    "npy": (saved(np.save, np.ones(2)), "numpy_file"),
    "aoti": (zipped([("m/archive_format", "pt2"), ("m/data/aotinductor/model/a.so", "")]), "aotinductor_package"),
    "epcontext": (onnx_file(X, nodes=[helper.make_node("EPContext", ["x"], ["y"])]), "already_compiled"),
    "gzip": (gzip.compress(b"model"), "not_a_model"),
    "zipped_model": (zipped([("model.onnx", onnx_file(X))]), "not_a_model"),
    "empty_zip": (zipped([]), "not_a_model"),
    "text": (b"Entry not found", "not_a_model"),
    "zeros": (bytes(4096), "not_a_model"),
}


@pytest.mark.parametrize("kind", FOREIGN)
def test_a_foreign_file_is_named_for_what_it_is(preflight, kind):
    content, cause = FOREIGN[kind]
    assert preflight(content).causes == [cause]


def test_pytorchs_other_files_are_named_for_what_they_are(exports, preflight):
    for kind in ("state.pt", "legacy.pt", "module.pt"):
        assert preflight(exports[kind]).causes == ["state_dict"]


@pytest.mark.parametrize("kind", ["plain.pt2", "plain.onnx"])
def test_a_cut_off_model_is_refused(exports, preflight, kind):
    model = exports[kind]
    # A .pt2 holds a second archive, whose end looks like its own.
    inner_end = [model.find(b"PK\x05\x06") + 22] if kind.endswith("pt2") else []
    for size in [8, len(model) - 1, *inner_end, *random.Random(0).sample(range(8, len(model)), 100)]:
        assert preflight(model[:size]).causes == ["corrupt_model"], size


def test_a_damaged_or_missing_entry_is_named(exports, preflight):
    archive, name = exports["plain.pt2"], "data/weights/weight_0"
    entries = unpack(archive)
    weight = entries.pop(name)
    for damaged in (archive.replace(weight, weight[::-1]), zipped(in_folder(entries))):
        found = preflight(damaged)
        assert found.causes == ["corrupt_model"]
        assert name in found.text
    for text in (b"{", b"[]", b"\xef\xbb\xbf" + entries[PROGRAM], entries[PROGRAM] + b"\0"):
        assert preflight(files.replaced(archive, PROGRAM, text)).causes == ["corrupt_model"]


@pytest.mark.parametrize("extra", ["m/models/", "__MACOSX/._m"])
def test_a_pt2_that_was_zipped_again_is_refused_as_pytorch_refuses_it(exports, preflight, extra):
    import torch

    archive = zipped([*in_folder(unpack(exports["plain.pt2"])), (extra, b"")])
    with pytest.raises(RuntimeError):
        torch.export.load(io.BytesIO(archive))
    assert preflight(archive).causes == ["repacked_model"]


def test_a_model_past_a_limit_is_refused(exports, preflight):
    archive = exports["plain.pt2"]
    bomb = bytearray(zipped(in_folder(unpack(archive)), zipfile.ZIP_DEFLATED))
    struct.pack_into("<I", bomb, bomb.rindex(b"PK\x01\x02") + 24, 3 << 30)
    nested = onnx_model(X)
    graph = nested.graph
    for _ in range(40):
        graph = graph.node.add().attribute.add().g
        graph.name = "inner"
    cases = {
        "2.0 GiB": bytes(bomb),
        "100 levels": files.replaced(archive, PROGRAM, "[" * 100_000),
        "10000000 values": files.replaced(archive, PROGRAM, "[" + "[]," * 10_000_000),
        "4096 bytes": files.replaced(archive, PROGRAM, json.dumps({"k" * 5000: 0})),
        "levels of nesting": nested.SerializeToString(),
        "1024 inputs": onnx_file(*(tensor(f"x{i}", [1]) for i in range(1025))),
        "32 dimensions": onnx_file(tensor("x", [1] * 33)),
    }
    for limit, model in cases.items():
        found = preflight(model)
        assert found.causes == ["model_too_large"]
        assert limit in found.text


def test_a_pt2_of_another_pytorch_is_judged_by_the_toolchains(exports, preflight):
    def causes(torch_version, schema, toolchain="2.15.0"):
        fields = {"torch_version": torch_version, "schema_version": {"major": schema, "minor": 1}}
        return preflight(files.with_program(exports["plain.pt2"], **fields), versions={"torch": toolchain}).causes

    assert causes("2.9.1+cpu", 8) == causes("2.15.3", 8) == causes("2.16.0", 8, toolchain="2.16.0") == []
    assert causes("2.16.0.dev20270101", 8) == causes("3.0.0", 9) == causes("2.15.0", 9) == ["newer_pytorch"]
    assert causes("<=2.4", 5) == ["older_pytorch"]


def test_the_flat_layout_of_older_pytorch_is_read(exports, preflight):
    def flat(schema):
        program = {**files.program_of(exports["plain.pt2"]), "schema_version": {"major": schema, "minor": 2}}
        return zipped([("serialized_exported_program.json", json.dumps(program)), ("version", f"{schema}.2")])

    found = preflight(flat(8), versions=TOOLCHAIN)
    assert (found.causes, found.shapes) == ([], {"x": [1, 3, 8, 8]})
    found = preflight(flat(7), saved(np.save, np.ones(2)), shapes=[("x", [2])], versions=TOOLCHAIN)
    assert found.causes == ["older_pytorch"]


def test_onnx_is_too_new_exactly_when_onnx_runtime_says_so(preflight):
    verdicts = set()
    for ir_version, opset in [(n, 20) for n in range(12, 18)] + [(10, n) for n in range(26, 32)]:
        model = onnx_file(X, ir_version=ir_version, opset=opset)
        try:
            onnxruntime.InferenceSession(model)
            expected = ()
        except Exception:
            expected = ("newer_onnx",)
        assert tuple(preflight(model, versions=TOOLCHAIN).causes) == expected, (ir_version, opset)
        verdicts.add(expected)
    assert len(verdicts) == 2


def external(location):
    data = TensorProto(name=location, data_type=TensorProto.FLOAT, dims=[4], data_location=TensorProto.EXTERNAL)
    for key, value in {"location": location, "offset": "100", "length": "16"}.items():
        data.external_data.add(key=key, value=value)
    return data


def test_external_data_is_found_wherever_a_tensor_can_be(preflight):
    def sparse(name):
        return onnx.SparseTensorProto(values=external(f"{name}.values"), indices=external(f"{name}.indices"))

    def graph(name):
        return helper.make_graph([], name, [], [], [external(name)])

    attributes = {"t": external("t"), "ts": [external("ts")], "g": graph("g"), "gs": [graph("gs")]}
    node = helper.make_node("Custom", ["x"], ["y"], s=sparse("s"), ss=[sparse("ss")], **attributes)
    model = onnx_model(X, nodes=[node], initializer=[external("./dir//w")], sparse_initializer=[sparse("w")])
    function = model.functions.add(node=[helper.make_node("Constant", [], ["c"], value=external("body"))])
    function.attribute_proto.append(helper.make_attribute("default", external("default")))
    model.training_info.add(initialization=graph("start"), algorithm=graph("step"))
    expected = {"t", "ts", "g", "gs", "dir/w", "body", "default", "start", "step"}
    expected |= {f"{name}.{part}" for name in ("s", "ss", "w") for part in ("values", "indices")}
    assert sorted(preflight(model.SerializeToString())["externalData"]) == sorted(expected)


def test_external_data_must_be_there_and_whole(preflight):
    model = onnx_file(X, initializer=[external("a.bin"), external("b.bin")])
    assert preflight(model, external_data=[("a.bin", 116), ("b.bin", 200)]).causes == []
    found = preflight(model, external_data=[("a.bin", 115)])
    assert found.causes == ["missing_external_data", "corrupt_external_data"]
    assert "115 bytes, and the model reads 116" in found.text


@pytest.mark.parametrize("location", ["../w", "a/../../w", "/data/w", "C:\\w", "", "w\0.bin", "*/_ORT_MEM_ADDR_/*"])
def test_external_data_outside_the_folder_is_refused(preflight, location):
    found = preflight(onnx_file(X, initializer=[external(location)]))
    assert (found.causes, found["externalData"]) == (["unsafe_external_data"], [])
