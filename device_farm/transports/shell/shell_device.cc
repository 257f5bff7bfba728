#include "device_farm/transports/shell/shell_device.h"

#include <map>
#include <set>
#include <thread>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/ids/ids.h"
#include "common/os/file.h"
#include "common/os/status.h"
#include "common/os/stop.h"
#include "common/qnn/kits/recipe.h"
#include "common/text/printable.h"
#include "common/text/shell.h"
#include "common/text/units.h"
#include "device_farm/transports/shell/inventory.h"

namespace hexforge {
namespace {

constexpr char kStartMark[] = ".started";

// Words for the shell.
struct Places {
  explicit Places(const DeviceSystem& system) : disk(system.disk), folder(absl::StrCat(disk, "/", system.folder)) {}

  // Prints "free BLOCKS BYTES_PER_BLOCK", as an inventory has it.
  std::string FreeScript() const { return absl::StrCat("stat -f -c 'free %a %S' ", disk, "\n"); }

  std::string disk;
  std::string folder;
  std::string bundles = folder + "/bundles";
  std::string run = folder + "/run";
  std::string project_mark = folder + "/project-";
};

// A working folder marks a runner and its children, even after the shell that started them is gone, and cannot be
// mistaken as a recorded process id can after a reboot.
std::string EndRunnersScript(const Places& places) {
  return absl::StrCat("cd /\nrun=", places.run, R"sh(
for round in 1 2 3 4 5 6 7 8 9 10 last; do
  found=
  for process in /proc/[0-9]*; do
    if [ $process/cwd -ef "$run" ]; then found="$found ${process#/proc/}"; fi
  done
  if [ -z "$found" ]; then break; fi
  if [ $round = last ]; then echo "cannot end the runner with process id$found" >&2; exit 1; fi
  kill -9 $found 2>/dev/null || true
  if [ $round != 1 ]; then sleep 0.2; fi
done
)sh");
}

// Fails unless the device still has this SoC and build: another may have taken its serial.
std::string IdentityCheckScript(const DeviceSystem& system, const Identity& identity) {
  return absl::StrCat("if [ ", system.stamp, " != ", ShellQuote(identity.stamp),
                      " ]; then echo 'its SoC or its build has changed' >&2; exit 1; fi\n");
}

// A runner does not say that the disk failed it. Prepare left room to spare, so something else has filled it.
absl::Status CheckNotFull(int64_t free_bytes) {
  if (free_bytes >= 1 << 20) return absl::OkStatus();
  return absl::ResourceExhaustedError("the device's disk filled up during the run");
}

// Without it, a device that froze would hold its step until the time limit.
void StopIfSilent(std::stop_token done, const RemoteShell* shell, std::stop_source run) {
  while (SleepUnlessStopped(done, absl::Seconds(5))) {
    if (absl::IsDeadlineExceeded(shell->Query("true", done, absl::Seconds(20)).status())) run.request_stop();
  }
}

v1::Diagnosis Hang() {
  return MakeDiagnosis(Cause::kTimeLimitExceeded,
                       "The binary was still running on the device at the step's time limit.",
                       "Raise the farm's --step-timeout, or validate on fewer samples.");
}

// By path among the bundles, the SHA-256 of each file in these bundles' folders.
using Digests = std::map<std::string, std::string>;

absl::StatusOr<Digests> HashCopies(const RemoteShell& shell, const Places& places, const std::vector<Bundle>& bundles,
                                   std::stop_token stop) {
  constexpr int64_t kSlowestBytesPerSecond = 5 << 20;
  std::string script = absl::StrCat("cd ", places.bundles, " || exit 0\nfor hash in");
  int64_t bytes = 0;
  for (const Bundle& bundle : bundles) {
    absl::StrAppend(&script, " ", bundle.Hash());
    for (const BundleFile& file : bundle.files) bytes += file.digest.size_bytes;
  }
  // A file that cannot be read gets no line, and so counts as damaged.
  script += "; do find $hash -type f -exec sha256sum {} + || true; done";
  HF_ASSIGN_OR_RETURN(const std::string lines,
                      shell.Query(script, stop, absl::Minutes(1) + absl::Seconds(bytes / kSlowestBytesPerSecond)));
  Digests digests;
  for (const absl::string_view line : absl::StrSplit(lines, '\n')) {
    const std::pair<std::string, std::string> words = absl::StrSplit(line, absl::MaxSplits("  ", 1));
    if (IsSha256Hex(words.first)) digests[words.second] = words.first;
  }
  return digests;
}

// Gives the files whose copies are absent or differ, and leaves in `digests` only what is no file of the bundle.
std::vector<BundleFile> TakeUnsound(const Bundle& bundle, Digests& digests) {
  const std::string hash = bundle.Hash();
  std::vector<BundleFile> unsound;
  for (const BundleFile& file : bundle.files) {
    const auto copy = digests.extract(absl::StrCat(hash, "/", file.path.filename().string()));
    if (!copy || copy.mapped() != file.digest.sha256) unsound.push_back(file);
  }
  return unsound;
}

// The names of the bundle's files that the device lacks, or keeps with other bytes.
absl::StatusOr<std::vector<std::string>> FindUnsoundCopies(const RemoteShell& shell, const Places& places,
                                                           const Bundle& bundle, std::stop_token stop) {
  HF_ASSIGN_OR_RETURN(Digests digests, HashCopies(shell, places, {bundle}, stop));
  std::vector<std::string> unsound;
  for (const BundleFile& file : TakeUnsound(bundle, digests)) unsound.push_back(file.path.filename().string());
  return unsound;
}

// Whether a file of this name is the library that the DSP loads.
bool IsSkel(const std::string& name) { return absl::EndsWithIgnoreCase(name, "skel.so"); }

absl::StatusOr<int64_t> ReadFreeBytes(const RemoteShell& shell, const Places& places, std::stop_token stop) {
  HF_ASSIGN_OR_RETURN(const std::string answer, shell.Query(places.FreeScript(), stop));
  if (const std::optional<int64_t> bytes = Inventory(answer).free_bytes()) return *bytes;
  return absl::FailedPreconditionError("the device does not say how much of its disk is free");
}

Finding CheckCopy(const RemoteShell& shell, const Places& places, const Bundle& kit, std::stop_token stop) {
  HF_ASSIGN_OR_RETURN(const std::vector<std::string> unsound, FindUnsoundCopies(shell, places, kit, stop));
  if (unsound.empty()) return std::string("the device has all of the kit, intact");
  if (unsound.size() == kit.files.size()) return std::string("its first step will push the kit");
  return absl::FailedPreconditionError(
      absl::StrCat("the device's copy of ", absl::StrJoin(unsound, ", "), " is missing or damaged",
                   absl::c_any_of(unsound, IsSkel) ? ", so the DSP cannot load its skel (skel_load_failed)" : "",
                   ": the farm pushes it again; if this comes back, find what changes ", places.folder));
}

Finding CheckDisk(const RemoteShell& shell, const Places& places, std::stop_token stop) {
  constexpr int64_t kLeastFreeBytes = 256 << 20;
  HF_ASSIGN_OR_RETURN(const int64_t bytes, ReadFreeBytes(shell, places, stop));
  if (bytes >= kLeastFreeBytes) return absl::StrCat(FormatBytes(bytes), " free");
  return absl::FailedPreconditionError(absl::StrCat(
      "only ", FormatBytes(bytes), " free: remove files from the device, or lower the farm's --device-disk"));
}

Finding CheckFastRpc(const RemoteShell& shell, const DeviceSystem& system, std::stop_token stop) {
  const std::string script =
      absl::StrCat("for file in ", system.rpc_libraries, "; do if [ -e $file ]; then printf %s $file; break; fi; done");
  HF_ASSIGN_OR_RETURN(const std::string found, shell.Query(script, stop));
  if (!found.empty()) return found;
  return absl::FailedPreconditionError(
      absl::StrCat("no ", absl::StrReplaceAll(system.rpc_libraries, {{" ", " or "}}),
                   ", so the DSP cannot be reached (libcdsprpc_missing): install its maker's firmware"));
}

class ShellDevice : public Device {
 public:
  ShellDevice(std::unique_ptr<const RemoteShell> shell, const DeviceSystem& system, Identity identity,
              int64_t disk_budget_bytes)
      : shell_(std::move(shell)),
        system_(system),
        identity_(std::move(identity)),
        disk_budget_bytes_(disk_budget_bytes) {}

  absl::Status Prepare(const std::vector<Bundle>& bundles, int64_t output_bytes, const Log& log,
                       std::stop_token stop) override {
    bundles_ = bundles;
    output_bytes_ = output_bytes;
    // On a full disk, the folders wait until there is room.
    const std::string script = absl::StrCat(
        IdentityCheckScript(system_, identity_), EndRunnersScript(places_), HandOverScript(), "{ ", FoldersScript(),
        " && echo laid-out; } || mkdir -p ", places_.bundles, "\ncd ", places_.bundles, kInventoryScript);
    HF_ASSIGN_OR_RETURN(const std::string listing, shell_->Query(script, stop));
    const Inventory inventory(listing);
    HF_ASSIGN_OR_RETURN(const std::vector<std::string> evicted,
                        inventory.MakeRoom(bundles, output_bytes, disk_budget_bytes_));
    HF_RETURN_IF_ERROR(Remove(evicted, stop));
    if (!absl::StartsWith(listing, "laid-out")) {
      HF_RETURN_IF_ERROR(shell_->Query(absl::StrCat(FoldersScript(), " || exit 1"), stop).status());
    }
    for (const Bundle& bundle : bundles) {
      const std::vector<BundleFile> lacking = inventory.Lacks(bundle);
      if (!lacking.empty()) verified_.erase(bundle.Hash());
      HF_RETURN_IF_ERROR(Push(bundle, lacking, log, stop));
    }
    return Verify(log, stop);
  }

  absl::StatusOr<Ending> Run(const Invocation& invocation, const Log& log, std::stop_token stop) override {
    std::string script =
        absl::StrCat("cd ", places_.run, " && chmod 755 ", ShellQuote(invocation.argv[0]), " || exit 126\n");
    for (const auto& [name, value] : invocation.environment) {
      absl::StrAppend(&script, "export ", ShellQuote(absl::StrCat(name, "=", value)), "\n");
    }
    for (const std::string& word : invocation.argv) absl::StrAppend(&script, ShellQuote(word), " ");
    absl::StrAppend(&script, "2>&1");

    std::stop_source over;
    const std::stop_callback on_stop(stop, [&] { over.request_stop(); });
    std::jthread watchdog(StopIfSilent, shell_.get(), over);
    const absl::StatusOr<CommandResult> result = shell_->Shell(script, invocation.timeout, over.get_token(), log);
    watchdog = {};
    if (result.ok()) {
      if (result->exit_status != 0) HF_RETURN_IF_ERROR(LookIntoFailure(log, stop));
      return Ending{.exit_status = result->exit_status};
    }
    if (over.stop_requested() && !stop.stop_requested()) return absl::UnavailableError("it stopped answering");
    // The end of the connection does not end the runner. If this fails, the next Prepare does it.
    const absl::Duration patience = stop.stop_requested() ? absl::Milliseconds(900) : absl::Seconds(10);
    const absl::Status ended = shell_->Query(EndRunnersScript(places_), {}, patience).status();
    if (!absl::IsDeadlineExceeded(result.status())) return result.status();
    HF_RETURN_IF_ERROR(Annotate(ended, "the device stopped answering"));
    AddSystemLog(log, stop);
    return Ending{.passed_limit = Hang()};
  }

  absl::StatusOr<FileSizes> ListOutputs(std::stop_token stop) override {
    HF_ASSIGN_OR_RETURN(const std::string listing,
                        shell_->Query(absl::StrCat(places_.FreeScript(), "cd ", places_.run,
                                                   "\nfind . -type f -exec stat -c '%s %n' {} +"),
                                      stop));
    HF_RETURN_IF_ERROR(CheckNotFull(Inventory(listing).free_bytes().value_or(INT64_MAX)));
    FileSizes sizes;
    for (const absl::string_view line : absl::StrSplit(listing, '\n')) {
      std::pair<absl::string_view, absl::string_view> file = absl::StrSplit(line, absl::MaxSplits(' ', 1));
      int64_t size = 0;
      if (absl::SimpleAtoi(file.first, &size) &&
          absl::ConsumePrefix(&file.second, absl::StrCat("./", kOutputFolder, "/"))) {
        sizes.emplace(file.second, size);
      }
    }
    return sizes;
  }

  absl::Status Pull(const std::vector<std::string>& outputs, const std::filesystem::path& folder,
                    std::stop_token stop) override {
    std::vector<std::string> paths;
    for (const std::string& name : outputs)
      paths.push_back(absl::StrCat(system_.folder_for_copies, "/run/", OutputPath(name)));
    return shell_->Copy(RemoteShell::Direction::kPull, paths, output_bytes_, folder, stop);
  }

  absl::StatusOr<v1::DeviceReadings> ReadSensors(std::stop_token stop) override {
    HF_ASSIGN_OR_RETURN(const std::string dump, shell_->Query(system_.sensors_script, stop, absl::Seconds(25)));
    return system_.parse_sensors(dump);
  }

  void Examine(const std::map<std::string, Bundle>& kits, const Say& say, std::stop_token stop) override {
    for (const auto& [name, kit] : kits) say(name + " copy", CheckCopy(*shell_, places_, kit, stop));
    say("disk", CheckDisk(*shell_, places_, stop));
    if (identity_.abi != kEmulatorAbi) say("FastRPC", CheckFastRpc(*shell_, system_, stop));
  }

 private:
  // Each is a word for the shell, and a path among the bundles.
  absl::Status Remove(const std::vector<std::string>& paths, std::stop_token stop) {
    constexpr size_t kPathsPerCommand = 50;
    for (size_t next = 0; next < paths.size();) {
      std::string script = absl::StrCat("cd ", places_.bundles, "\nrm -rf");
      for (const size_t end = std::min(paths.size(), next + kPathsPerCommand); next < end; ++next) {
        absl::StrAppend(&script, " ", paths[next]);
      }
      HF_RETURN_IF_ERROR(shell_->Query(script, stop).status());
    }
    return absl::OkStatus();
  }

  std::string ProjectMark() const {
    std::string project;
    for (const Bundle& bundle : bundles_) {
      if (!bundle.project.empty()) project = bundle.project;
    }
    return places_.project_mark + Sha256Hex(project);
  }

  // Unless the last run was this project's too, leaves nothing but this run's kit. The mark goes first and comes back
  // last, so a removal that is cut short is repeated.
  std::string HandOverScript() const {
    std::string kits;
    for (const Bundle& bundle : bundles_) {
      if (bundle.project.empty()) absl::StrAppend(&kits, " */", bundle.Hash(), ") ;;");
    }
    return absl::StrCat("if [ ! -d ", ProjectMark(), " ]; then\n  rm -rf ", places_.project_mark, "* ", places_.run,
                        "\n  for kept in ", places_.bundles, "/*; do case $kept in", kits,
                        " *) rm -rf \"$kept\";; esac; done\nfi\n");
  }

  // A flipped bit keeps a file's size, and need not make the runner fail. What an earlier run added to a folder goes.
  absl::Status Verify(const Log& log, std::stop_token stop) {
    std::vector<Bundle> doubted = bundles_;
    std::erase_if(doubted, [&](const Bundle& bundle) { return verified_.contains(bundle.Hash()); });
    for (bool mended = false; !doubted.empty(); mended = true) {
      HF_ASSIGN_OR_RETURN(Digests digests, HashCopies(*shell_, places_, doubted, stop));
      std::vector<Bundle> damaged;
      for (const Bundle& bundle : doubted) {
        const std::vector<BundleFile> unsound = TakeUnsound(bundle, digests);
        if (unsound.empty()) {
          verified_.insert(bundle.Hash());
          continue;
        }
        const std::string name = Printable(unsound[0].path.filename().string());
        if (mended) {
          return absl::DataLossError(absl::StrCat(name, " has the wrong SHA-256 on the device, even when pushed anew"));
        }
        log(absl::StrCat("The device's copy of ", name, " is damaged\n"));
        HF_RETURN_IF_ERROR(Push(bundle, unsound, log, stop));
        damaged.push_back(bundle);
      }
      std::vector<std::string> added;
      for (const auto& [path, digest] : digests) {
        if (IsSafeRelativePath(path)) added.push_back(ShellQuote(path));
      }
      HF_RETURN_IF_ERROR(Remove(added, stop));
      doubted = std::move(damaged);
    }
    return absl::OkStatus();
  }

  // One list of commands, which stops at the first that fails.
  std::string FoldersScript() const {
    std::string folders;
    std::string links;
    for (const Bundle& bundle : bundles_) {
      const std::string kept = absl::StrCat(" ", places_.bundles, "/", bundle.Hash());
      folders += kept;
      // Android lets the shell make no hard link.
      absl::StrAppend(&links, " && ln -s", kept, " ", places_.run, "/", ShellQuote(bundle.folder));
    }
    // A folder's time says when its bundle was last used.
    return absl::StrCat("rm -rf ", places_.run, " && mkdir -p ", places_.bundles, " ", ProjectMark(), " ", places_.run,
                        "/", kOutputFolder, folders, " && touch ", places_.run, "/", kStartMark, folders, links);
  }

  absl::Status Push(const Bundle& bundle, const std::vector<BundleFile>& files, const Log& log, std::stop_token stop) {
    if (files.empty()) return absl::OkStatus();
    std::vector<std::string> paths;
    std::vector<std::string> copies;
    int64_t bytes = 0;
    for (const BundleFile& file : files) {
      paths.push_back(file.path.string());
      copies.push_back(ShellQuote(absl::StrCat(bundle.Hash(), "/", file.path.filename().string())));
      bytes += file.digest.size_bytes;
    }
    if (!system_.copies_replace) HF_RETURN_IF_ERROR(Remove(copies, stop));
    log(absl::StrCat("Pushing ", bundle.folder, ": ", files.size(), " of ", bundle.files.size(), " files, ",
                     FormatBytes(bytes), "\n"));
    return shell_->Copy(RemoteShell::Direction::kPush, paths, bytes,
                        absl::StrCat(system_.folder_for_copies, "/bundles/", bundle.Hash()), stop);
  }

  void AddSystemLog(const Log& log, std::stop_token stop) const {
    const std::string script = absl::StrCat("started=", places_.run, "/", kStartMark, "\n", system_.log_script);
    const absl::StatusOr<std::string> lines = shell_->Query(script, stop, absl::Seconds(15));
    if (lines.ok() && !lines->empty()) log(absl::StrCat("\nFrom logcat:\n", *lines));
  }

  // An error if the device is to blame.
  absl::Status LookIntoFailure(const Log& log, std::stop_token stop) {
    AddSystemLog(log, stop);
    HF_ASSIGN_OR_RETURN(const int64_t free_bytes, ReadFreeBytes(*shell_, places_, stop));
    HF_RETURN_IF_ERROR(CheckNotFull(free_bytes));
    absl::Status verdict;
    for (const Bundle& bundle : bundles_) {
      HF_ASSIGN_OR_RETURN(const std::vector<std::string> unsound, FindUnsoundCopies(*shell_, places_, bundle, stop));
      std::vector<std::string> paths;
      for (const std::string& name : unsound) {
        paths.push_back(ShellQuote(absl::StrCat(bundle.Hash(), "/", name)));
        const std::string damage =
            absl::StrCat("the device's copy of ", Printable(name), " was missing or damaged, and will be pushed again");
        // In QNN's words, which have a diagnosis of their own.
        if (IsSkel(name)) log(absl::StrCat("Failed to load skel: ", damage, "\n"));
        if (!IsSkel(name)) verdict.Update(absl::DataLossError(damage));
      }
      HF_RETURN_IF_ERROR(Remove(paths, stop));
    }
    return verdict;
  }

  const std::unique_ptr<const RemoteShell> shell_;
  const DeviceSystem& system_;
  const Places places_{system_};
  const Identity identity_;
  const int64_t disk_budget_bytes_;
  // By hash. A step prepares the same bundles for each round of a measurement.
  std::set<std::string> verified_;
  // Of the current run.
  std::vector<Bundle> bundles_;
  int64_t output_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Device> MakeShellDevice(std::unique_ptr<const RemoteShell> shell, const DeviceSystem& system,
                                        Identity identity, int64_t disk_budget_bytes) {
  return std::make_unique<ShellDevice>(std::move(shell), system, std::move(identity), disk_budget_bytes);
}

}  // namespace hexforge
