// `hexforge bundle`.

#include <algorithm>

#include "absl/strings/match.h"
#include "client/cli/bundle/bug_report.h"
#include "client/cli/bundle/bundler.h"
#include "client/cli/flag_values.h"
#include "client/cli/registry.h"
#include "client/cli/remote.h"
#include "client/cli/target_folder.h"
#include "client/connection/jobs.h"
#include "common/os/file.h"
#include "common/qnn/kits/recipe.h"
#include "common/text/enum_words.h"
#include "common/text/printable.h"

namespace hexforge {
namespace {

struct BundleFlags {
  std::string id;
  std::string output;
  std::string kits;
  std::string abi = kPhoneAbi;
  std::string graph;
  bool failed = false;
  bool with_inputs = false;
};

void AddFlags(const FlagGroup& group, BundleFlags& flags) {
  group.Add("ID", "", flags.id, "A job that has ended: see hexforge jobs").Required();
  group.Add("-o,--output", "DIR", flags.output, "Write each target's bundle to DIR/<SOC>/").Required();
  group.Add("--kits", "DIR", flags.kits, "Take the kit from this folder of kits, not from a farm");
  group.Add("--abi", "ABI", flags.abi, "arm64-v8a (the default), or x86_64 for this installation's emulator");
  group.Add("--graph", "NAME", flags.graph, "The graph to run, if the binary has several");
  group.Switch("--failed", flags.failed,
               "Bundle a target that did not pass too, with a bug report, in DIR/<SOC>.failed/");
  group.Switch("--with-inputs", flags.with_inputs, "Put your model and samples into that report");
}

absl::Status CheckFlags(const BundleFlags& flags) {
  if (flags.with_inputs && !flags.failed) return absl::InvalidArgumentError("--with-inputs needs --failed");
  HF_RETURN_IF_ERROR(Annotate(FindRecipe({.abi = Typed(flags.abi)}).status(), "--abi"));
  if (Typed(flags.abi) == kBoardAbi) {
    return absl::InvalidArgumentError("--abi: a bundle runs through adb. Give a board to a farm with --board");
  }
  if (std::error_code error; !flags.kits.empty() && !std::filesystem::is_directory(flags.kits, error)) {
    return absl::InvalidArgumentError(absl::StrCat("--kits: ", flags.kits, " is not a folder"));
  }
  return PrepareOutputFolder(flags.output);
}

// A `run.sh` by itself is not a bundle's.
absl::Status SetAsideBundle(Remote& remote, const std::filesystem::path& folder) {
  std::error_code error;
  if (!is_directory(folder / "phone", error) || !is_regular_file(folder / "run.sh", error)) return absl::OkStatus();
  HF_RETURN_IF_ERROR(SetAside(folder / "run.sh"));
  HF_RETURN_IF_ERROR(SetAside(folder / "phone"));
  remote.progress().Say(absl::StrCat("set aside as *", kPreviousSuffix, " in ", folder.string(), ": the older bundle"));
  return absl::OkStatus();
}

// Writes what it can, and says why for each target that it cannot.
Outcome Bundle(const Context& context, const BundleFlags& flags) {
  HF_RETURN_IF_ERROR(CheckFlags(flags));
  HF_ASSIGN_OR_RETURN(const auto remote, Remote::Open(context));
  HF_ASSIGN_OR_RETURN(const v1::Job job, GetJob(remote->connection(), Typed(flags.id), context.stop));
  if (!IsFinal(job.state()) || (job.targets().empty() && !flags.failed)) {
    return absl::FailedPreconditionError(absl::StrCat("job ", job.id(), " is ", Word(job.state()),
                                                      ", with nothing to bundle: see hexforge job ", job.id(),
                                                      " --wait"));
  }
  const auto show = [&](const v1::File& file, int64_t done) {
    remote->progress().ShowTransfer("downloading", file, done);
  };
  const BundleOptions options{Typed(flags.abi), flags.kits, Typed(flags.graph), {context.stop, show}};
  Exit worst = Exit::kPassed;
  std::string text;
  const auto report = [&](const v1::Target& target, const std::filesystem::path& folder) -> absl::Status {
    HF_ASSIGN_OR_RETURN(const std::string note, WriteBugReport(remote->connection(), job, target, flags.with_inputs,
                                                               options.transfer, folder / "report"));
    absl::StrAppend(&text, Printable((folder / "report").string()), ": ", note, "\n");
    return absl::OkStatus();
  };
  if (job.targets().empty())
    HF_RETURN_IF_ERROR(report(v1::Target(), std::filesystem::path(flags.output) / "job.failed"));
  for (const v1::Target& target : job.targets()) {
    if (!IsSafeRelativePath(target.soc()) || absl::StrContains(target.soc(), '/')) {
      return absl::InternalError(absl::StrCat("the server gave a target the unsafe name '", target.soc(), "'"));
    }
    std::filesystem::path folder = std::filesystem::path(flags.output) / target.soc();
    if (target.state() != v1::STATE_SUCCEEDED) {
      HF_RETURN_IF_ERROR(SetAsideBundle(*remote, folder));
      folder += kFailedSuffix;
      if (!flags.failed) {
        worst = std::max(worst, ExitFor(job));
        remote->progress().Say(absl::StrCat("no bundle for ", target.soc(), ": it did not pass. See hexforge job ",
                                            job.id(), ", or add --failed to pack a bug report"));
        continue;
      }
      HF_RETURN_IF_ERROR(report(target, folder));
    }
    const absl::StatusOr<std::string> note = WriteBundle(remote->connection(), job, target, options, folder);
    if (absl::IsCancelled(note.status())) return note.status();
    // A target that failed may have no binary, and its report needs no kit.
    if (target.state() == v1::STATE_SUCCEEDED) worst = std::max(worst, ExitFor(note.status()));
    if (note.ok()) absl::StrAppend(&text, Printable((folder / "run.sh").string()), ": ", *note, "\n");
    if (note.ok()) continue;
    const bool passed = target.state() == v1::STATE_SUCCEEDED;
    // An older one would pass for this job's.
    if (!passed) HF_RETURN_IF_ERROR(SetAsideBundle(*remote, folder));
    remote->progress().Say(
        absl::StrCat(passed ? "no bundle" : "no run.sh", " for ", target.soc(), ": ", note.status().message()));
  }
  remote->progress().Clear();
  context.out << text;
  return worst;
}

const Registration kBundle({.name = "bundle",
                            .summary = "Make a folder that runs a job's binary on your own phone, or a bug report",
                            .examples = {"bundle ID -o out && out/SM8650/run.sh", "bundle ID -o out --kits ~/kits",
                                         "bundle ID -o out --failed"},
                            .prints_json = false,
                            .stops_cleanly = true},
                           AddFlags, Bundle);

}  // namespace
}  // namespace hexforge
