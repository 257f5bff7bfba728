#include "client/hub/snapshot.h"

#include <fcntl.h>
#include <unistd.h>

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "common/os/file.h"
#include "common/os/status.h"
#include "common/os/stop.h"
#include "common/os/stoppable_digest.h"
#include "common/qnn/models/json_walk.h"
#include "common/text/printable.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxListingBytes = 16 << 20;
constexpr int kMostFruitlessTries = 3;

std::string Header(const HttpResponse& response, const std::string& name) {
  const auto found = response.headers.find(name);
  return found == response.headers.end() ? "" : found->second;
}

// Empty if the hub gives none, as for a small file. The tag of a store that it redirects to is some other hash.
std::string PromisedSha256(const HttpResponse& response) {
  std::string tag = Header(response, "x-linked-etag");
  if (tag.empty() && !response.redirected) tag = Header(response, "etag");
  std::erase(tag, '"');
  return IsSha256Hex(tag) ? tag : "";
}

int64_t SizeOf(const fs::path& path) {
  std::error_code error;
  const auto size = fs::file_size(path, error);
  return error ? 0 : static_cast<int64_t>(size);
}

bool IsFile(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error);
}

bool HasDigest(const fs::path& path, const std::string& sha256, std::stop_token stop) {
  const absl::StatusOr<FileDigest> digest = DigestFileUnlessStopped(path, stop);
  return digest.ok() && digest->sha256 == sha256;
}

// Hugging Face's client links weights to a file that is named for their SHA-256. Of its other files we know no digest.
bool IsSoundInTheirCache(const fs::path& path, std::stop_token stop) {
  std::error_code error;
  const std::string target = fs::read_symlink(path, error).filename();
  return IsSha256Hex(target) ? HasDigest(path, target, stop) : IsFile(path);
}

fs::path DigestNoteOf(const fs::path& path) { return path.string() + ".sha256"; }

absl::Status NoteDigest(const fs::path& path, std::stop_token stop) {
  HF_ASSIGN_OR_RETURN(const FileDigest digest, DigestFileUnlessStopped(path, stop));
  return WriteFileAtomically(DigestNoteOf(path), digest.sha256);
}

// A file without a note is held to what it is now.
bool IsSoundInOurCache(const fs::path& path, std::stop_token stop) {
  const absl::StatusOr<std::string> noted = ReadFile(DigestNoteOf(path));
  if (noted.ok()) return HasDigest(path, *noted, stop);
  if (!IsFile(path)) return false;
  NoteDigest(path, stop).IgnoreError();
  return true;
}

absl::StatusOr<Fd> AwaitLock(const fs::path& path, const HubObserver& observer) {
  for (bool first = true;; first = false) {
    absl::StatusOr<Fd> lock = LockFile(path);
    if (!absl::IsFailedPrecondition(lock.status())) return lock;
    if (first) observer.say("waiting for another download of this model");
    if (!SleepUnlessStopped(observer.stop, absl::Milliseconds(200))) return absl::CancelledError("interrupted");
  }
}

}  // namespace

HubSnapshot::HubSnapshot(HubSettings settings, HubName name, HubObserver observer)
    : settings_(std::move(settings)), name_(std::move(name)), observer_(std::move(observer)) {}

absl::StatusOr<HubSnapshot> HubSnapshot::Open(HubSettings settings, HubName name, HubObserver observer) {
  HubSnapshot snapshot(std::move(settings), std::move(name), std::move(observer));
  const fs::path kept =
      snapshot.settings_.cache / snapshot.FolderName() / (EscapeForUrl(snapshot.name_.revision) + ".json");
  const absl::StatusOr<std::string> listing = snapshot.AskForListing();
  if (absl::IsUnavailable(listing.status()) && IsFile(kept)) {
    snapshot.observer_.say(absl::StrCat("using the cached copy: ", listing.status().message()));
    HF_ASSIGN_OR_RETURN(const std::string earlier, ReadFile(kept));
    HF_RETURN_IF_ERROR(snapshot.ReadListing(earlier));
    return snapshot;
  }
  HF_RETURN_IF_ERROR(listing.status());
  HF_RETURN_IF_ERROR(snapshot.ReadListing(*listing));
  HF_RETURN_IF_ERROR(MakeFolder(kept.parent_path()));
  HF_RETURN_IF_ERROR(WriteFileAtomically(kept, *listing));
  return snapshot;
}

std::string HubSnapshot::FolderName() const {
  return "models--" + absl::StrReplaceAll(name_.repository, {{"/", "--"}});
}

absl::StatusOr<std::string> HubSnapshot::AskForListing() const {
  if (settings_.offline) return absl::UnavailableError("HF_HUB_OFFLINE is set");
  std::string json;
  const auto take = [&](const HttpResponse&, absl::string_view piece) {
    absl::StrAppend(&json, piece);
    return json.size() > kMaxListingBytes ? absl::UnavailableError("its list of files is too long") : absl::OkStatus();
  };
  const absl::StatusOr<HttpResponse> response =
      Send({.url = absl::StrCat(settings_.endpoint, "/api/models/", name_.repository, "/revision/",
                                EscapeForUrl(name_.revision)),
            .bearer_token = settings_.token,
            .take = take,
            .stop = observer_.stop});
  HF_RETURN_IF_ERROR(Annotate(response.status(), "the hub cannot be reached"));
  HF_RETURN_IF_ERROR(Refusal(*response));
  return json;
}

absl::Status HubSnapshot::ReadListing(const std::string& json) {
  const auto keep = [&](const JsonValue& value) {
    if (value.PathIs({"sha"})) commit_ = std::string(value.text);
    if (value.PathIs({"siblings", "*", "rfilename"}) && IsSafeRelativePath(value.text) &&
        !absl::StrContains(value.text, '/')) {
      names_.emplace(value.text);
    }
    return value.text;
  };
  if (WalkJson(json, keep).ok() && !commit_.empty() && absl::c_all_of(commit_, absl::ascii_isxdigit)) {
    return absl::OkStatus();
  }
  return absl::UnavailableError("the answer is not a model hub's: check HF_ENDPOINT and your proxy");
}

absl::Status HubSnapshot::Refusal(const HttpResponse& response) const {
  if (response.status / 100 == 2) return absl::OkStatus();
  const std::string reason = Printable(Header(response, "x-error-message"), 300);
  const std::string answer = absl::StrCat("the hub answers ", response.status, reason.empty() ? "" : ", ", reason);
  if (response.status == 429 || response.status >= 500) return absl::UnavailableError(answer);
  return absl::NotFoundError(absl::StrCat(answer, ": check the name; a private or gated model needs ",
                                          settings_.token.empty() ? "HF_TOKEN" : "an HF_TOKEN that has access to it"));
}

absl::Status HubSnapshot::Download(const std::string& name, const fs::path& partial) const {
  HF_ASSIGN_OR_RETURN(const Fd file, OpenFile(partial, O_WRONLY | O_CREAT | O_APPEND));
  int64_t done = SizeOf(partial);
  std::optional<int64_t> size;
  const auto take = [&](const HttpResponse& response, absl::string_view piece) {
    if (!size) {
      if (response.status != 206) done = 0;
      if (ftruncate(file.get(), done) != 0) return ErrnoError(partial.string());
      size = done + response.body_bytes;
    }
    done += std::ssize(piece);
    observer_.on_progress(name, done, std::max(*size, done));
    return WriteAll(file, piece);
  };
  HF_ASSIGN_OR_RETURN(const HttpResponse response,
                      Send({.url = absl::StrCat(settings_.endpoint, "/", name_.repository, "/resolve/", commit_, "/",
                                                EscapeForUrl(name)),
                            .bearer_token = settings_.token,
                            .offset = done,
                            .take = take,
                            .stop = observer_.stop}));
  // 416 says that what was kept is no part of this file.
  if (response.status != 416) {
    HF_RETURN_IF_ERROR(Refusal(response));
    if (fsync(file.get()) != 0) return ErrnoError(partial.string());
    const std::string promised = PromisedSha256(response);
    if (promised.empty()) return absl::OkStatus();
    HF_ASSIGN_OR_RETURN(const FileDigest digest, DigestFileUnlessStopped(partial, observer_.stop));
    if (digest.sha256 == promised) return absl::OkStatus();
  }
  RemoveTree(partial);
  return absl::UnavailableError("what came does not have the hub's digest");
}

absl::Status HubSnapshot::DownloadWithRetries(const std::string& name, const fs::path& partial) const {
  if (settings_.offline) return absl::UnavailableError("it is not cached, and HF_HUB_OFFLINE is set");
  int64_t furthest = SizeOf(partial);
  for (int fruitless = 0;;) {
    absl::Status status = Download(name, partial);
    if (SizeOf(partial) <= furthest) ++fruitless;
    furthest = std::max(furthest, SizeOf(partial));
    if (!absl::IsUnavailable(status) || fruitless == kMostFruitlessTries) return status;
    observer_.say(absl::StrCat(name, ": ", status.message(), "; trying again"));
    if (!SleepUnlessStopped(observer_.stop, absl::Seconds(fruitless))) return absl::CancelledError("interrupted");
  }
}

absl::StatusOr<fs::path> HubSnapshot::Fetch(const std::string& name) const {
  const fs::path theirs = settings_.their_cache / FolderName() / "snapshots" / commit_ / name;
  if (IsSoundInTheirCache(theirs, observer_.stop)) return theirs;
  const fs::path folder = settings_.cache / FolderName() / commit_;
  const fs::path path = folder / name;
  if (IsSoundInOurCache(path, observer_.stop)) return path;
  HF_RETURN_IF_ERROR(MakeFolder(folder));
  HF_ASSIGN_OR_RETURN(const Fd lock, AwaitLock(folder / ".lock", observer_));
  if (IsSoundInOurCache(path, observer_.stop)) return path;
  if (observer_.stop.stop_requested()) return absl::CancelledError("interrupted");
  if (IsFile(theirs) || IsFile(path)) observer_.say(absl::StrCat("the cached copy of ", name, " is damaged"));
  const fs::path partial = folder / (name + ".partial");
  HF_RETURN_IF_ERROR(Annotate(DownloadWithRetries(name, partial), absl::StrCat("cannot download ", name)));
  if (rename(partial.c_str(), path.c_str()) != 0) return ErrnoError(path.string());
  HF_RETURN_IF_ERROR(NoteDigest(path, observer_.stop));
  return path;
}

}  // namespace hexforge
