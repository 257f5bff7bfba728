"""Each kind of model and job in a real browser, from the form to its page."""

import re
import tomllib

import torch
import transformers
from playwright.sync_api import expect

from tests.support import language_models, models, onnx_models
from tests.support.pictures import save_pictures


def finish(tab):
    job = tab.submit()
    expect(tab.page.get_by_role("status", name="State")).to_have_text(re.compile("Succeeded|Failed"))
    job = tab.service.json("job", job["id"])
    assert job["state"] == "STATE_SUCCEEDED", job["problems"] or job["targets"][0]["diagnosis"]
    return job


def test_a_language_models_folder_is_exported_and_its_page_has_its_answer_and_perplexity(tab, tmp_path):
    language_models.save_model(folder := tmp_path / "tiny llama", tie_word_embeddings=True)
    (folder / "merges.txt").write_text("No text to calibrate on")
    (text := tmp_path / "held_out.txt").write_text("The cat sat on the mat.")
    tab.open("/submit?soc=SM8550&kind=llm")
    tab.choose_folder(folder)
    expect(tab.role_of("config.json")).to_be_visible()
    tab.choose(text)
    tab.field("mode").select_option("kv")
    tab.field("context-len").fill("24")
    tab.field("prompt").fill("<b>Hi")
    tab.audit()
    job = finish(tab)
    assert (job["llm"]["inputs"]["name"], "calibration" in job["llm"]) == ("held_out.txt", False)
    generation, perplexity = (job["targets"][0][part] for part in ("generation", "perplexity"))
    expect(tab.page.get_by_role("heading", level=1)).to_have_text("tiny llama")
    answer = tab.card("Generated text")
    expect(answer).to_contain_text(re.compile(f"emulated.*of {generation['comparedTokens']} tokens"))
    assert answer.locator("samp").all_text_contents() == [generation["text"], generation["floatText"]]
    expect(tab.card("Perplexity")).to_contain_text(f"{perplexity['floatPerplexity']:.2f}")
    expect(tab.card("Binary")).to_contain_text("24 tokens")
    expect(tab.card("Repeat it")).to_contain_text("hexforge llm 'tiny llama' --soc SM8550 --mode kv")
    expect(tab.card("Downloads")).to_contain_text("find each other by name")
    tab.audit()


def test_a_binary_is_run_on_a_phone_against_its_float_model(tab, lab, tmp_path):
    lab.service.cli("compile", lab.model, "--soc", "SM8650", "-o", tmp_path)
    (lab.phone.storage / "times").write_text("".join(f"{ms:f}\n" for ms in (40, 7, 5, 6)))
    tab.link("Submit").click()
    tab.page.get_by_role("radio", name="Run a binary").click()
    tab.choose(lab.model, tmp_path / "SM8650/relu.pte")
    tab.field("on").fill(lab.phone.serial)
    tab.field("iterations").fill("3")
    tab.field("warm-up").fill("1")
    tab.field("min-sqnr").fill("1")
    (output,) = finish(tab)["targets"][0]["validation"]["outputs"]
    expect(tab.page.get_by_role("heading", level=1)).to_have_text("relu.pte")
    expect(tab.card("Accuracy")).to_contain_text(re.compile(f"{output['sqnrDb']:.1f} dB.*on {lab.phone.serial}"))
    expect(tab.card("Latency")).to_contain_text("Median6.00 ms")
    expect(tab.card("Repeat it")).to_contain_text(re.compile("hexforge run relu.pte.*--model relu.pt2"))
    expect(tab.card("Put it in an app")).to_be_hidden()
    tab.audit()


def test_torchscript_is_converted_and_its_modules_make_the_tree(tab, tmp_path):
    torch.jit.trace(models.seeded(models.ConvNet, 2102), torch.randn(models.CONV_NET_INPUT)).save(tmp_path / "net.pt")
    tab.open("/submit?soc=SM8550")
    tab.choose(tmp_path / "net.pt")
    tab.field("shape").fill("x=1x3x16x16")
    tab.field("precision").select_option("16a8w")
    tab.field("calibration").select_option("random")
    tab.field("op-precision").fill("linear=8a8w")
    tab.field("layer-precision").fill("features.0=8a8w")
    finish(tab)
    expect(tab.card("Steps").get_by_role("link", name="convert")).to_be_visible()
    for layer, precision in ("features.0", "8a8w"), ("features.2", "16a8w"), ("head", "8a8w"):
        expect(tab.card("Model").get_by_role("row", name=layer)).to_contain_text(f"NPU{precision}")
    tab.audit()


def test_pictures_calibrate_a_binary_for_pixels_whose_signature_and_app_code_are_shown(tab, lab, tmp_path):
    tab.open("/submit?soc=SM8550")
    tab.choose(onnx_models.save_conv_net(tmp_path / "net.onnx", seed=2105))
    tab.choose_folder(save_pictures(tmp_path / "calibration"))
    expect(tab.role_of("calibration.zip")).to_have_value("calibration")
    tab.field("precision").select_option("8a8w")
    typed = {"pixels": "x", "channels-last": "x", "mean": "0.5", "std": "0.25", "min-sqnr": "5"}
    for flag, text in typed.items():
        tab.field(flag).fill(text)
    for flag in "quantize-io", "no-estimate":
        tab.field(flag).check()
    job = finish(tab)
    (output,) = job["targets"][0]["report"]["signatures"][0]["outputs"]
    given, got = (tab.card("Inputs and outputs").locator("tbody tr").nth(row) for row in (0, 1))
    expect(given).to_contain_text(re.compile("inputxuint81x16x16x3.*channels last; pixels, less 127.5"))
    expect(got).to_contain_text(f"uint81x10{output['scale']:.6g}{output['zeroPoint']}")
    tab.audit()
    program, *arguments = tab.card("Put it in an app").locator("code").text_content().split()
    assert (program, arguments[-2]) == ("hexforge", "-o")
    lab.service.cli(*arguments[:-1], tmp_path / "app")
    assert list((tmp_path / "app").rglob("*.kt"))


def test_a_dropped_hub_folder_and_a_text_are_sent_as_the_command_line_sends_them(tab, lab, tmp_path):
    config = transformers.BertConfig(hidden_size=16, num_hidden_layers=1, num_attention_heads=2, vocab_size=320)
    transformers.BertModel(config).save_pretrained(folder := tmp_path / "bert")
    language_models.save_tokenizer(folder)
    (folder / "README.md").write_text("No part of the model")
    (text := tmp_path / "calib.txt").write_text("One line\nAnd another\n")
    # The shape ends both jobs at once.
    flags = ["--soc", "SM8550", "--calibration", text, "--shape", "none=1"]
    wanted = lab.service.json("compile", f"hf:{folder}", *flags, status=2)["compile"]
    tab.open("/submit?soc=SM8550")
    tab.drop_folder(folder)
    expect(tab.role_of("bert.json")).to_have_value("model")
    tab.choose(text)
    tab.field("shape").fill("none=1")
    assert tab.submit()["compile"] == wanted


def test_the_tree_shows_where_each_layer_runs_its_cost_and_its_repairs(tab, lab, tmp_path):
    body = """
        ["/stem/conv/Conv"] a = Conv(x, w1)
        ["/stem/act/Sigmoid"] b = Sigmoid(a)
        ["shrink"] c = Shrink<lambd = 0.0>(b)
        ["/head/Conv"] y = Conv(c, w2)
    """
    signature, weights = "(float[1, 3, 16, 16] x) => (float[1, 4, 12, 12] y)", {"w1": (4, 3, 3, 3), "w2": (4, 4, 3, 3)}
    model = onnx_models.save(tmp_path / "tree.onnx", signature, body, weights)
    job = lab.service.json("compile", model, "--soc", "SM8550")
    tab.open(f"/jobs/{job['id']}")
    tree = tab.card("Model")
    stem, conv, _, head, shrink = (tree.locator("tbody tr").nth(row) for row in range(5))
    # The outputs of each convolution, times the values that each reads.
    first, second = 4 * 14 * 14 * 27, 4 * 12 * 12 * 36
    expect(conv).to_contain_text(re.compile(f"stem.conv.*NPUfp16{100 * first / (first + second):.1f}%"))
    expect(head).to_contain_text(f"{100 * second / (first + second):.1f}%")
    expect(shrink).to_contain_text("CPU")
    assert [row.get_attribute("class") for row in (stem, shrink)] == ["tone-good", "tone-warn"]
    repaired = {node for repair in job["targets"][0]["report"]["repairs"] for node in repair["nodes"]}
    assert repaired == {"/stem/conv/Conv"}
    expect(tree.locator("tbody tr").filter(has_text="repaired")).to_contain_text(["2 nodes", "stem.conv"])
    tab.audit()
    tree.get_by_role("radio", name="Estimated cost").click()
    expect(head).to_have_class("tone-bad")
    tree.get_by_role("button", name="stem").press("Enter")
    expect(tree.locator("tbody tr")).to_contain_text(["2 nodes", "head", "shrink"])
    tree.get_by_role("radio", name="Error").click()
    expect(tree).to_contain_text("only when a binary misses its gate")


def test_the_tree_shows_the_precisions_of_a_recipe_and_of_the_forms_own_rules(tab, tmp_path):
    (recipe := tmp_path / "mix.toml").write_text('precision = "8a8w"\n[layers]\nfeatures.2 = "16a8w"\n')
    tab.open("/submit?soc=SM8550")
    tab.choose(onnx_models.save_conv_net(tmp_path / "net.onnx", seed=2103), recipe)
    tab.field("calibration").select_option("random")
    tab.field("op-precision").fill("Gemm=16a16w")
    finish(tab)
    tree = tab.card("Model")
    tree.get_by_role("radio", name="Precision").click()
    expect(tree.locator(".key")).to_have_text(["16a16w", "16a8w", "8a8w"])
    rows = [tree.get_by_role("row", name=name) for name in ("features.0", "features.2", "head")]
    for row, precision in zip(rows, ["8a8w", "16a8w", "16a16w"], strict=True):
        expect(row).to_contain_text(precision)
    assert len({row.get_attribute("class") for row in rows}) == 3
    tab.audit()


def test_auto_is_chosen_in_the_form_and_the_tree_follows_the_recipe_that_it_found(tab, tmp_path):
    tab.open("/submit?soc=SM8550")
    tab.choose(onnx_models.save_conv_net(tmp_path / "net.onnx", seed=2104))
    tab.choose(models.save_conv_net_samples(tmp_path / "calib.npz", count=16))
    tab.field("precision").select_option("auto")
    tab.field("search-time").fill("20 s")
    tab.field("min-sqnr").fill("47")
    assert finish(tab)["compile"]["searchTime"] == "20s"
    recipe = tomllib.loads(tab.download(tab.card("Downloads").get_by_role("link", name="recipe.toml"))[1].decode())
    tab.card("Model").get_by_role("radio", name="Precision").click()
    shown = set(tab.card("Model").locator(".key").all_text_contents())
    rules = set(recipe.get("layers", {}).values())
    assert shown and rules <= shown <= rules | {recipe["precision"]}
    expect(tab.card("Precisions tried").locator("circle.chosen")).to_be_visible()
    tab.audit()
