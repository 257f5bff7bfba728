from tests.support import onnx_models


def test_every_soc_compiles_a_small_model_into_a_binary_of_its_own(service, tmp_path):
    socs = {soc["name"]: soc["htpVersion"] for soc in service.json("socs")["socs"]}
    assert len(socs) == 25
    model = onnx_models.save_conv_net(tmp_path / "net.onnx", seed=25)
    flags = ["--soc", ",".join(socs), "--precision", "8a8w", "--calibration", "random", "--require-npu", "-o", tmp_path]
    job = service.json("compile", model, *flags)

    assert [target["soc"] for target in job["targets"]] == list(socs)
    assert [step["kind"] for step in job["steps"]].count("STEP_KIND_QUANTIZE") == 1
    built = {soc: service.json("inspect", tmp_path / soc / "net_ctx.onnx")["payloads"][0]["socs"] for soc in socs}
    assert {found["name"]: found["htpVersion"] for (found,) in built.values()} == socs
    assert [found["name"] for (found,) in built.values()] == list(socs)
