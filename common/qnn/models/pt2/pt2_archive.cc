// The archive that `torch.export.save` writes.

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "common/ids/ids.h"
#include "common/os/digest.h"
#include "common/os/status.h"
#include "common/qnn/models/json_walk.h"
#include "common/qnn/models/limits.h"
#include "common/qnn/models/problem.h"
#include "common/qnn/models/pt2/exported_program.h"
#include "common/qnn/models/source_format.h"
#include "common/qnn/models/zip_archive.h"
#include "common/text/units.h"
#include "re2/re2.h"

namespace hexforge {
namespace {

constexpr absl::string_view kProgram = "models/model.json";
constexpr absl::string_view kExample = "data/sample_inputs/model.pt";
// Of the other entries, debug fields included. PyTorch only logs it.
constexpr absl::string_view kChecksum = ".data/serialization_id";
constexpr absl::string_view kFlatProgram = "serialized_exported_program.json";

// With its slash. PyTorch names it after the file, and takes it from the first entry.
absl::string_view Folder(const ZipArchive& archive) {
  if (archive.entries().empty()) return "";
  const absl::string_view first = archive.entries().front().name;
  return first.substr(0, first.find('/') + 1);
}

const ZipEntry* FindInFolder(const ZipArchive& archive, absl::string_view name) {
  return Folder(archive).empty() ? nullptr : archive.Find(absl::StrCat(Folder(archive), name));
}

absl::Status Lacks(absl::string_view name) { return absl::DataLossError(absl::StrCat("it lacks ", Quoted(name))); }

absl::StatusOr<std::string> ReadJson(const ZipEntry& entry) {
  if (entry.size > kMaxJsonBytes) return PastLimit(FormatBytes(kMaxJsonBytes), "of JSON");
  return entry.Head(kMaxJsonBytes);
}

bool Holds(const ZipArchive& archive, absl::string_view name, absl::string_view content) {
  const ZipEntry* entry = FindInFolder(archive, name);
  return entry != nullptr && entry->Head(content.size() + 1).value_or("") == content;
}

// Whether each of the "weights" or "constants" is there.
absl::Status CheckPayloads(const ZipArchive& archive, absl::string_view kind) {
  const std::string folder = absl::StrCat("data/", kind, "/");
  // PyTorch 2.8 pickles them all into one entry.
  if (FindInFolder(archive, folder + "model.pt") != nullptr) return absl::OkStatus();
  const std::string list_name = absl::StrCat(folder, "model_", kind, "_config.json");
  const ZipEntry* list = FindInFolder(archive, list_name);
  if (list == nullptr) return Lacks(list_name);
  HF_ASSIGN_OR_RETURN(const std::string json, ReadJson(*list));
  absl::Status missing;
  const auto check = [&](const JsonValue& value) {
    if (missing.ok() && value.PathIs({"config", "*", "path_name"})) {
      const std::string name = absl::StrCat(folder, value.text);
      if (FindInFolder(archive, name) == nullptr) missing = Lacks(name);
    }
    return absl::string_view();
  };
  HF_RETURN_IF_ERROR(WalkJson(json, check).status());
  return missing;
}

absl::Status CheckComplete(const ZipArchive& archive) {
  for (const absl::string_view name : std::array<absl::string_view, 3>{"archive_format", "archive_version", kExample}) {
    if (FindInFolder(archive, name) == nullptr) return Lacks(name);
  }
  HF_RETURN_IF_ERROR(CheckPayloads(archive, "weights"));
  return CheckPayloads(archive, "constants");
}

// Zipping the folder again adds entries for folders, or a desktop's own files, and PyTorch stumbles over them.
void CheckPacking(const ZipArchive& archive, v1::ModelInfo& info) {
  const std::string models = absl::StrCat(Folder(archive), "models/");
  for (const ZipEntry& entry : archive.entries()) {
    const bool no_model = absl::StartsWith(entry.name, models) && !absl::EndsWith(entry.name, ".json");
    if (absl::StartsWith(entry.name, Folder(archive)) && !no_model) continue;
    *info.add_problems() =
        MakeDiagnosis(Cause::kRepackedModel,
                      absl::StrCat("The .pt2 was unpacked and zipped again, and PyTorch cannot load it with the entry ",
                                   Quoted(entry.name), "."),
                      "Give the file as torch.export.save wrote it.");
    return;
  }
}

absl::Status CheckEntries(const ZipArchive& archive) {
  for (const ZipEntry& entry : archive.entries()) HF_RETURN_IF_ERROR(entry.Stream([](absl::string_view) {}));
  return absl::OkStatus();
}

std::vector<ZipEntry> ByName(const ZipArchive& archive) {
  std::vector<ZipEntry> entries = archive.entries();
  std::sort(entries.begin(), entries.end(), [](const ZipEntry& a, const ZipEntry& b) { return a.name < b.name; });
  return entries;
}

// Covers each entry's name in the folder and its content, with `program_digest` for the graph.
absl::Status DigestEntries(const ZipArchive& archive, absl::string_view program_digest, v1::ModelInfo& info) {
  Sha256 digest;
  Sha256 example;
  digest.UpdateField("pt2");
  for (const ZipEntry& entry : ByName(archive)) {
    const absl::string_view name = entry.name.substr(Folder(archive).size());
    digest.UpdateField(name);
    if (name == kProgram) {
      digest.UpdateField(program_digest);
    } else if (name == kChecksum) {
      HF_RETURN_IF_ERROR(entry.Stream([](absl::string_view) {}));
    } else {
      Sha256& covering = name == kExample ? example : digest;
      covering.UpdateField(absl::StrCat(entry.size));
      HF_RETURN_IF_ERROR(entry.Stream([&](absl::string_view piece) { covering.Update(piece); }));
    }
  }
  info.set_program_sha256(digest.Finish());
  info.set_content_sha256(Sha256Hex(info.program_sha256() + example.Finish()));
  return absl::OkStatus();
}

// Fails if one of the weights or constants that it lists is a pickle.
absl::StatusOr<std::string> DigestPlainPayloads(absl::string_view json) {
  bool is_plain = true;
  const auto visit = [&](const JsonValue& value) {
    const bool is_false = !value.is_string && value.text == "false";
    is_plain &= is_false || std::ranges::count(value.path, "use_pickle") == 0;
    return value.text;
  };
  HF_ASSIGN_OR_RETURN(std::string digest, WalkJson(json, visit));
  if (!is_plain) return absl::FailedPreconditionError("a weight is pickled");
  return digest;
}

absl::StatusOr<std::string> DigestCode(absl::string_view bytes) {
  static const LazyRE2 kNumbers = {R"(data/(weights/weight|constants/tensor)_\d+)"};
  HF_ASSIGN_OR_RETURN(const ZipArchive archive, ZipArchive::Open(bytes, kMaxModelInflatedBytes));
  if (archive.ambiguous()) return absl::FailedPreconditionError("PyTorch may see other entries");
  Sha256 digest;
  for (const ZipEntry& entry : ByName(archive)) {
    absl::string_view name = entry.name;
    if (!absl::ConsumePrefix(&name, Folder(archive))) return absl::FailedPreconditionError("it was zipped again");
    digest.UpdateField(name);
    // Of the example, the toolchain reads only plain tensors.
    if (name == kChecksum || name == kExample || RE2::FullMatch(std::string(name), *kNumbers)) continue;
    if (name == kProgram || absl::EndsWith(name, "_config.json")) {
      HF_ASSIGN_OR_RETURN(const std::string json, ReadJson(entry));
      HF_ASSIGN_OR_RETURN(const std::string part,
                          name == kProgram ? DigestWithoutNumbers(json) : DigestPlainPayloads(json));
      digest.UpdateField(part);
    } else {
      digest.UpdateField(absl::StrCat(entry.size));
      HF_RETURN_IF_ERROR(entry.Stream([&](absl::string_view piece) { digest.Update(piece); }));
    }
  }
  return digest.Finish();
}

// Whether it holds an exported program and no compiled code, in today's layout or that of PyTorch 2.7 and before.
bool IsPt2(absl::string_view bytes) {
  if (!ZipArchive::HasMagic(bytes)) return false;
  const absl::StatusOr<ZipArchive> archive = ZipArchive::Open(bytes, kMaxModelInflatedBytes);
  if (!archive.ok() || (!FindInFolder(*archive, kProgram) && !archive->Find(kFlatProgram))) return false;
  return std::ranges::none_of(archive->entries(),
                              [](const ZipEntry& entry) { return absl::StrContains(entry.name, "data/aotinductor/"); });
}

// Leaves `content_sha256` empty unless it is sure of what PyTorch would load.
absl::Status ReadPt2(absl::string_view bytes, v1::ModelInfo& info) {
  HF_ASSIGN_OR_RETURN(const ZipArchive archive, ZipArchive::Open(bytes, kMaxModelInflatedBytes));
  const ZipEntry* program = FindInFolder(archive, kProgram);
  const bool flat = program == nullptr;
  HF_ASSIGN_OR_RETURN(const std::string json, ReadJson(flat ? *archive.Find(kFlatProgram) : *program));
  HF_ASSIGN_OR_RETURN(const std::string program_digest, ReadExportedProgram(json, info));
  if (flat || info.format_version() != kProgramSchema) return CheckEntries(archive);

  const bool other_version = FindInFolder(archive, "archive_version") && !Holds(archive, "archive_version", "0");
  if (other_version) return CheckEntries(archive);
  HF_RETURN_IF_ERROR(CheckComplete(archive));
  CheckPacking(archive, info);
  if (archive.ambiguous() || info.problems_size() > 0) return CheckEntries(archive);
  return DigestEntries(archive, program_digest, info);
}

std::vector<v1::Diagnosis> CheckRelease(const v1::ModelInfo& model, const Release& ours) {
  constexpr Release kFirstWithSchema{2, 6}, kLastKnownWithSchema{2, 15};
  const std::optional<Release> theirs = ParseRelease(model.torch_version());
  const std::string fix = absl::StrCat("Export the model again with PyTorch ", ReleaseText(ours),
                                       " (pip install 'torch==", ReleaseText(ours), ".*')");
  const std::string saver = theirs ? absl::StrCat(" (", model.torch_version(), ")") : "";
  if (theirs > ours || (model.format_version() > kProgramSchema && ours <= kLastKnownWithSchema)) {
    return {MakeDiagnosis(
        Cause::kNewerPytorch,
        absl::StrCat("The model was saved by a newer PyTorch", saver, " than the toolchain's ", ReleaseText(ours), "."),
        fix + ", or pick a newer toolchain with --toolchain.")};
  }
  if (model.format_version() < kProgramSchema && ours >= kFirstWithSchema) {
    return {MakeDiagnosis(
        Cause::kOlderPytorch,
        absl::StrCat("The model was saved by an old PyTorch", saver, ", in a format (schema ", model.format_version(),
                     ") that the toolchain's ", ReleaseText(ours), " no longer loads."),
        fix + ".")};
  }
  return {};
}

}  // namespace

extern const SourceFormat kPt2{.id = v1::MODEL_FORMAT_PT2,
                               .name = ".pt2",
                               .extension = ".pt2",
                               .runtime = v1::BINARY_FORMAT_PTE,
                               .recognizes = IsPt2,
                               .read = ReadPt2,
                               .loader = "torch",
                               .check_loadable = CheckRelease,
                               .code_digest = [](absl::string_view bytes) { return DigestCode(bytes).value_or(""); },
                               .readable_version = kProgramSchema,
                               .has_ranges = true};

}  // namespace hexforge
