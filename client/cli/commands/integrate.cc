// `hexforge integrate`.

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "client/cli/app/integration.h"
#include "client/cli/flag_values.h"
#include "client/cli/registry.h"
#include "client/cli/remote.h"
#include "client/cli/target_folder.h"
#include "client/connection/jobs.h"
#include "common/os/digest.h"
#include "common/os/file.h"
#include "common/text/enum_words.h"
#include "common/text/printable.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

struct IntegrateFlags {
  std::string id;
  std::string output;
  std::string package = "com.example.npu";
};

void AddFlags(const FlagGroup& group, IntegrateFlags& flags) {
  group.Add("ID", "", flags.id, "A compile that has passed: see hexforge jobs").Required();
  group.Add("-o,--output", "DIR", flags.output, "Write each target's files to DIR/<SOC>/").Required();
  group.Add("--package", "NAME", flags.package, "The Kotlin class's package (com.example.npu)");
}

bool IsPackage(const std::string& name) {
  return std::ranges::all_of(std::vector<std::string>(absl::StrSplit(name, '.')), [](const std::string& part) {
    return !part.empty() && absl::ascii_isalpha(part[0]) &&
           std::ranges::all_of(part, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
  });
}

// The digest of each file in it, by relative path.
std::map<std::string, std::string> ContentsOf(const fs::path& folder) {
  std::map<std::string, std::string> digests;
  std::error_code error;
  for (fs::recursive_directory_iterator next(folder, error), end; !error && next != end; next.increment(error)) {
    if (std::error_code ignored; next->is_directory(ignored)) continue;
    digests[next->path().lexically_relative(folder)] = DigestFile(next->path()).value_or(FileDigest()).sha256;
  }
  return digests;
}

// It may hold the user's edits, and so may whatever was set aside before.
absl::Status KeepAside(const fs::path& path, Progress& progress) {
  std::error_code error;
  std::string aside = path.string() + kPreviousSuffix;
  for (int number = 2; fs::exists(aside, error); ++number) aside = absl::StrCat(path.string(), kPreviousSuffix, number);
  fs::rename(path, aside, error);
  if (!error) progress.Say(absl::StrCat("set aside as ", aside, ": what was there"));
  return absl::ErrnoToStatus(error.value(), "cannot set aside " + path.string());
}

// Another binary's assets or classes must not go into the app.
absl::Status Write(Remote& remote, const Integration& integration, const fs::path& folder, const Transfer& transfer) {
  HF_ASSIGN_OR_RETURN(const TempFolder staging, TempFolder::Create(folder.parent_path()));
  for (const auto& [name, file] : integration.assets) {
    HF_RETURN_IF_ERROR(MakeFolder((staging.path() / name).parent_path()));
    HF_RETURN_IF_ERROR(Annotate(DownloadFile(remote.connection(), file, staging.path() / name, transfer),
                                "submit the job again to rebuild " + file.name()));
  }
  HF_RETURN_IF_ERROR(MakeFolder(folder));
  std::error_code error;
  if (ContentsOf(folder / "assets") != ContentsOf(staging.path() / "assets")) {
    if (fs::exists(folder / "assets", error)) HF_RETURN_IF_ERROR(KeepAside(folder / "assets", remote.progress()));
    fs::rename(staging.path() / "assets", folder / "assets", error);
    HF_RETURN_IF_ERROR(absl::ErrnoToStatus(error.value(), "cannot write in " + folder.string()));
  }
  for (const auto& [language, ending] : {std::pair("kotlin/", "Npu.kt"), std::pair("cpp/", "_npu.h")}) {
    for (const auto& [name, digest] : ContentsOf(folder / language)) {
      if (!name.ends_with(ending) || integration.texts.contains(language + name)) continue;
      HF_RETURN_IF_ERROR(KeepAside(folder / language / name, remote.progress()));
    }
  }
  for (const auto& [name, text] : integration.texts) {
    const fs::path path = folder / name;
    if (fs::exists(path, error) && ReadFile(path).value_or("") != text) {
      HF_RETURN_IF_ERROR(KeepAside(path, remote.progress()));
    }
    HF_RETURN_IF_ERROR(MakeFolder(path.parent_path()));
    HF_RETURN_IF_ERROR(WriteFileAtomically(path, text));
  }
  return absl::OkStatus();
}

Outcome Integrate(const Context& context, const IntegrateFlags& flags) {
  if (!IsPackage(flags.package)) return absl::InvalidArgumentError("--package takes a name such as com.example.app");
  HF_RETURN_IF_ERROR(PrepareOutputFolder(flags.output));
  HF_ASSIGN_OR_RETURN(const auto remote, Remote::Open(context));
  HF_ASSIGN_OR_RETURN(const v1::Job job, GetJob(remote->connection(), Typed(flags.id), context.stop));
  if (!IsFinal(job.state()) || job.targets().empty()) {
    return absl::FailedPreconditionError(absl::StrCat("job ", job.id(), " is ", Word(job.state()),
                                                      ", with no binary for an app: see hexforge job ", job.id(),
                                                      " --wait"));
  }
  const auto show = [&](const v1::File& file, int64_t done) {
    remote->progress().ShowTransfer("downloading", file, done);
  };
  Exit worst = Exit::kPassed;
  for (const v1::Target& target : job.targets()) {
    if (!IsSafeRelativePath(target.soc()) || absl::StrContains(target.soc(), '/')) {
      return absl::InternalError(absl::StrCat("the server gave a target the unsafe name '", target.soc(), "'"));
    }
    if (target.state() != v1::STATE_SUCCEEDED) {
      worst = std::max(worst, ExitFor(job));
      remote->progress().Say(
          absl::StrCat("nothing for ", target.soc(), ": it did not pass. See hexforge job ", job.id()));
      continue;
    }
    const fs::path folder = fs::path(flags.output) / target.soc();
    HF_ASSIGN_OR_RETURN(const Integration integration,
                        Annotate(PlanIntegration(job, target, flags.package), "job " + job.id()));
    HF_RETURN_IF_ERROR(Write(*remote, integration, folder, {context.stop, show}));
    for (const std::string& note : integration.notes) remote->progress().Say(absl::StrCat(target.soc(), ": ", note));
    remote->progress().Clear();
    context.out << Printable((folder / "README.md").string()) << " says where each file goes\n";
  }
  return worst;
}

const Registration kIntegrate(
    {.name = "integrate",
     .summary = "Write the settings and the code that an Android app needs for a job's binary",
     .examples = {"integrate ID -o app --package com.example.camera"},
     .prints_json = false,
     .stops_cleanly = true},
    AddFlags, Integrate);

}  // namespace
}  // namespace hexforge
