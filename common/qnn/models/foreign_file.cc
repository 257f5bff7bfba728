#include "common/qnn/models/foreign_file.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "common/os/status.h"
#include "common/qnn/models/limits.h"
#include "common/qnn/models/little_endian.h"
#include "common/text/encoding.h"

namespace hexforge {
namespace {

constexpr absl::string_view kExport =
    "Give a .pt2, an .onnx, a .tflite, TorchScript or hf:NAME. In PyTorch: "
    "torch.export.save(torch.export.export(model.eval(), example_inputs), "
    "'model.pt2').";
constexpr absl::string_view kLoadAndExport =
    "Build the model in PyTorch, load these weights into it, then: "
    "torch.export.save(torch.export.export(model.eval(), example_inputs), 'model.pt2').";
constexpr absl::string_view kConvert = "Convert it to a .tflite or to ONNX, or export the original PyTorch model.";
constexpr absl::string_view kUnpack = "Unpack it, and give the .pt2 or .onnx file inside.";
constexpr absl::string_view kGiveSamples =
    "Give a .pt2 or an .onnx as the model; samples go to --calibration or --inputs.";

constexpr ForeignFile kEmpty{Cause::kEmptyFile, "empty", "Save or download it again, and check that the disk has room.",
                             true};
constexpr ForeignFile kLfsPointer{Cause::kGitLfsPointer, "a Git LFS pointer, not the content that it stands for",
                                  "Run `git lfs install && git lfs pull` in its repository.", true};
constexpr ForeignFile kHtml{Cause::kHtmlPage, "an HTML page, as a download gives when it meets a login or a preview",
                            "Download it again from its raw link (on Hugging Face, /resolve/ in place of /blob/), "
                            "signed in if the site asks for that.",
                            true};
constexpr ForeignFile kStateDict{
    Cause::kStateDict, "a state dict or another pickle, as torch.save writes, with no exported graph", kLoadAndExport};
constexpr ForeignFile kSafetensors{
    Cause::kSafetensorsFile, "a safetensors file: weights with no graph",
    "For a transformers or timm model, give hf:FOLDER. Build any other in PyTorch, load these weights into it, then: "
    "torch.export.save(torch.export.export(model.eval(), example_inputs), 'model.pt2')."};
constexpr ForeignFile kAotInductor{Cause::kAotinductorPackage,
                                   "an AOTInductor package, already compiled for a CPU or a GPU",
                                   "Save the exported program with torch.export.save, not aoti_compile_and_package."};

struct Signature {
  size_t offset;
  absl::string_view magic;
  ForeignFile file;
};

constexpr Signature kSignatures[] = {
    {0, "GGUF", {Cause::kGgufFile, "a GGUF file, which holds weights for llama.cpp and no graph", kExport}},
    {4, "TFL3", {Cause::kNotAModel, "a TensorFlow Lite (LiteRT) model", kGiveSamples}},
    {4,
     "ET12",
     {Cause::kAlreadyCompiled, "an ExecuTorch .pte, which is already compiled",
      "Give the .pt2 that it was made from. `hexforge inspect` and `hexforge run` take a .pte."}},
    {4, "ORTM", {Cause::kNotAModel, "in ONNX Runtime's .ort format", "Give the .onnx file that it was made from."}},
    {0, "\x93NUMPY", {Cause::kNumpyFile, "a NumPy .npy array", kGiveSamples}},
    {0, "\x89HDF", {Cause::kNotAModel, "an HDF5 file, as Keras writes", kConvert}},
    {0, "\x89PNG", {Cause::kNotAModel, "a PNG image", kExport}},
    {0, "\xFF\xD8\xFF", {Cause::kNotAModel, "a JPEG image", kExport}},
    {0, "\177ELF", {Cause::kNotAModel, "a program or a shared library", kExport}},
    {0, "\x1F\x8B", {Cause::kNotAModel, "a gzip archive", kUnpack}},
    {0, "\3757zXZ", {Cause::kNotAModel, "an xz archive", kUnpack}},
    {0, "\x28\xB5\x2F\xFD", {Cause::kNotAModel, "a Zstandard archive", kUnpack}},
    {0, "7z\xBC\xAF", {Cause::kNotAModel, "a 7-Zip archive", kUnpack}},
    {0, "\x80\x02", kStateDict},
    {0, "\x80\x03", kStateDict},
    {0, "\x80\x04", kStateDict},
    {0, "\x80\x05", kStateDict},
};

// The start of a text file in lower case, be it UTF-8 or UTF-16.
std::string Opening(absl::string_view bytes) {
  std::string storage;
  return absl::AsciiStrToLower(absl::StripLeadingAsciiWhitespace(AsUtf8(bytes.substr(0, 1024), storage)));
}

}  // namespace

ForeignFile RecognizeArchive(const ZipArchive& archive) {
  const auto has = [&](bool (*matches)(absl::string_view, absl::string_view), absl::string_view part) {
    return std::any_of(archive.entries().begin(), archive.entries().end(),
                       [&](const ZipEntry& entry) { return matches(entry.name, part); });
  };
  if (has(absl::StrContains, "data/aotinductor/")) return kAotInductor;
  if (has(absl::EndsWith, "/constants.pkl")) return {Cause::kNotAModel, "a TorchScript archive", kExport};
  if (has(absl::EndsWith, "/data.pkl")) return kStateDict;
  if (has(absl::EndsWith, ".pt2") || has(absl::EndsWith, ".onnx")) {
    return {Cause::kNotAModel, "a zip archive around a model", kUnpack};
  }
  if (has(absl::EndsWith, ".npy")) return {Cause::kNumpyFile, "a NumPy .npz archive", kGiveSamples};
  if (has(absl::EndsWith, ".weights.h5")) return {Cause::kNotAModel, "a Keras archive", kConvert};
  if (has(absl::EndsWith, "archive_format")) {
    return {Cause::kNotAModel, "a PT2 archive with no exported program where torch.export.load looks for it", kExport};
  }
  return {Cause::kNotAModel, "a zip archive of other files", kExport};
}

std::optional<ForeignFile> FindSignature(absl::string_view bytes) {
  if (bytes.empty()) return kEmpty;
  // Before the signatures: the length that comes first can look like any short one.
  if (bytes.size() > 10 && bytes.substr(8, 2) == "{\"" && LittleEndian(bytes, 4, 4) == 0) return kSafetensors;
  for (const Signature& signature : kSignatures) {
    if (absl::StartsWith(absl::ClippedSubstr(bytes, signature.offset), signature.magic)) return signature.file;
  }
  const std::string text = Opening(bytes);
  if (absl::StartsWith(text, "version https://git-lfs")) return kLfsPointer;
  if (absl::StartsWith(text, "<")) {
    for (const absl::string_view tag : {"<!doctype html", "<html", "<head", "<body"}) {
      if (absl::StrContains(text, tag)) return kHtml;
    }
  }
  return std::nullopt;
}

absl::StatusOr<ForeignFile> RecognizeForeignFile(absl::string_view bytes) {
  if (ZipArchive::HasMagic(bytes)) {
    HF_ASSIGN_OR_RETURN(const ZipArchive archive, ZipArchive::Open(bytes, kMaxModelInflatedBytes));
    return RecognizeArchive(archive);
  }
  if (const std::optional<ForeignFile> file = FindSignature(bytes)) return *file;
  if (absl::StartsWith(absl::ClippedSubstr(bytes, 257), "ustar"))
    return ForeignFile{Cause::kNotAModel, "a tar archive", kUnpack};
  const std::string text = Opening(bytes);
  const bool binary =
      std::any_of(text.begin(), text.end(), [](char c) { return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c); });
  return ForeignFile{Cause::kNotAModel, binary ? "of an unknown format" : "plain text", kExport};
}

}  // namespace hexforge
