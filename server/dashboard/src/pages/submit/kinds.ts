// What the form says for each kind of request.
import { hrefOf } from "../../components/view";
import type { Kind } from "./draft";

export const KINDS: Record<Kind, { tab: string; title: string; about: string; drop: string; more: string }> = {
  compile: {
    tab: "Model",
    title: "Submit a model",
    about: "Compiles it for each SoC, and checks each binary against the float model.",
    drop: "Drop a .pt2, an .onnx, a .tflite, TorchScript or a Hugging Face folder here",
    more: "With any external data, and samples: an .npz, a folder of pictures, or a text and its tokenizer.json",
  },
  llm: {
    tab: "Language model",
    title: "Submit a language model",
    about: "Quantizes and compiles it for each SoC, and checks each binary on a few tokens.",
    drop: "Drop the model's folder here, as Hugging Face or Meta saves it",
    more: "With any texts to calibrate on, or to measure the perplexity on",
  },
  run: {
    tab: "Run a binary",
    title: "Run a binary",
    about: "Checks or measures a binary that was compiled earlier, or elsewhere.",
    drop: "Drop a .pte, an EPContext .onnx or a compiled .tflite here",
    more: "With any samples, the float model to compare with, or more binaries to run in turn",
  },
  suite: {
    tab: "Suite",
    title: "Submit a suite",
    about: "Runs many models on many SoCs as one batch, and says what got worse.",
    drop: "Drop the suite's folder here, or its .yaml and the files that it names",
    more: "Only the files that the suite names are uploaded",
  },
};

export const formHref = (kind: Kind = "compile") => hrefOf("/submit", { kind: kind === "compile" ? "" : kind });
