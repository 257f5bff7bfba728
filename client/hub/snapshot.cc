#include "client/hub/snapshot.h"

#include <fcntl.h>
#include <re2/re2.h>
#include <unistd.h>

#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "common/http/client.h"
#include "common/os/digest.h"
#include "common/os/environment.h"
#include "common/os/file.h"
#include "common/os/installation.h"
#include "common/os/status.h"
#include "common/os/stop.h"
#include "common/qnn/models/json_walk.h"
#include "common/text/printable.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

constexpr char kPublicHub[] = "https://huggingface.co";
constexpr int64_t kMaxTokenBytes = 4096;
constexpr int kMostFruitlessTries = 3;
constexpr int kTooManyRequests = 429;
// The hub counts requests in windows of five minutes.
constexpr absl::Duration kRatePatience = absl::Minutes(11);

std::string Endpoint() {
  const std::string endpoint = Variable("HF_ENDPOINT", kPublicHub);
  return endpoint.substr(0, endpoint.find_last_not_of('/') + 1);
}

// That of Hugging Face's own client. It is only read.
fs::path TheirHome() {
  return Variable("HF_HOME", Variable("XDG_CACHE_HOME", Variable("HOME") + "/.cache") + "/huggingface");
}

fs::path OurCache() { return DefaultDataFolder().parent_path() / "models"; }

std::string FolderName(const std::string& repository) {
  return "models--" + absl::StrReplaceAll(repository, {{"/", "--"}});
}

bool IsOffline() {
  bool offline = false;
  return absl::SimpleAtob(Variable("HF_HUB_OFFLINE"), &offline) && offline;
}

// How long the hub asks to be left alone, in either of its ways to say so.
std::optional<absl::Duration> AskedPause(const HttpResponse& response) {
  int seconds = 0;
  if (absl::SimpleAtoi(response.Header("retry-after"), &seconds) ||
      RE2::PartialMatch(response.Header("ratelimit"), R"(\bt=(\d{1,9}))", &seconds)) {
    return absl::Seconds(std::max(seconds, 1));
  }
  return std::nullopt;
}

absl::StatusOr<HttpResponse> SendWithinRate(const HttpRequest& request, const HubObserver& observer) {
  absl::Duration waited;
  for (absl::Duration next = absl::Seconds(1);; next = std::min(2 * next, absl::Minutes(1))) {
    absl::StatusOr<HttpResponse> response = Send(request);
    if (!response.ok() || response->status != kTooManyRequests) return response;
    const absl::Duration pause = AskedPause(*response).value_or(next);
    if ((waited += pause) > kRatePatience) {
      return absl::DeadlineExceededError("it answers 429, for too many requests: try again later, or set HF_TOKEN");
    }
    observer.say(absl::StrCat("the hub answers 429, for too many requests; waiting ", absl::FormatDuration(pause)));
    if (!SleepUnlessStopped(observer.stop, pause)) return absl::CancelledError("interrupted");
  }
}

// The response has succeeded, or says that the range is outside the file.
absl::StatusOr<HttpResponse> AskHub(HttpRequest request, const HubObserver& observer, bool may_wait = true) {
  if (IsOffline()) return absl::UnavailableError("HF_HUB_OFFLINE is set");
  const std::string saved = ReadFile(TheirHome() / "token", kMaxTokenBytes).value_or("");
  // One line, since it goes into a header.
  const std::string token(absl::StripAsciiWhitespace(Printable(Variable("HF_TOKEN", saved), kMaxTokenBytes)));
  if (!token.empty()) request.headers = {"Authorization: Bearer " + token};
  // libcurl, unlike the curl program and Python's clients, reads none of these by itself.
  request.ca_file = FirstVariable({"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"});
  request.follow_redirects = true;
  absl::StatusOr<HttpResponse> response = may_wait ? SendWithinRate(request, observer) : Send(request);
  if (absl::IsUnauthenticated(response.status())) response = absl::UnavailableError(response.status().message());
  HF_RETURN_IF_ERROR(Annotate(response.status(), "the hub cannot be reached"));
  if (response->succeeded() || response->status == 416) return response;
  const std::string reason = Printable(response->Header("x-error-message"), 300);
  const std::string answer = absl::StrCat("the hub answers ", response->status, reason.empty() ? "" : ", ", reason);
  if (response->status == kTooManyRequests || response->status >= 500) return absl::UnavailableError(answer);
  return absl::NotFoundError(absl::StrCat(answer, ": check the name; a private or gated model needs ",
                                          token.empty() ? "HF_TOKEN" : "an HF_TOKEN that has access to it"));
}

absl::StatusOr<HubSnapshot> ReadListing(const std::string& repository, const std::string& json) {
  HubSnapshot snapshot{repository};
  const auto keep = [&](const JsonValue& value) {
    if (value.PathIs({"sha"})) snapshot.commit = std::string(value.text);
    if (value.PathIs({"siblings", "*", "rfilename"}) && IsSafeRelativePath(value.text) &&
        !absl::StrContains(value.text, '/')) {
      snapshot.names.emplace(value.text);
    }
    return value.text;
  };
  if (WalkJson(json, keep).ok() && RE2::FullMatch(snapshot.commit, "[[:xdigit:]]+")) return snapshot;
  return absl::UnavailableError("the answer is not a model hub's: check HF_ENDPOINT and your proxy");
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

// A file whose digest is not known is taken as it is.
bool IsSound(const fs::path& path, const std::string& sha256, std::stop_token stop) {
  if (!IsSha256Hex(sha256)) return IsFile(path);
  return DigestFile(path, stop).value_or(FileDigest()).sha256 == sha256;
}

absl::StatusOr<Fd> AwaitLock(const fs::path& path, const HubObserver& observer) {
  for (bool first = true;; first = false) {
    absl::StatusOr<Fd> lock = LockFile(path);
    if (!absl::IsFailedPrecondition(lock.status())) return lock;
    if (first) observer.say("waiting for another download of this model");
    if (!SleepUnlessStopped(observer.stop, absl::Milliseconds(200))) return absl::CancelledError("interrupted");
  }
}

// Goes on from the end of `partial`, and returns the SHA-256 of the whole.
absl::StatusOr<std::string> Download(const std::string& url, const fs::path& partial, const HubObserver& observer) {
  HF_ASSIGN_OR_RETURN(const Fd file, OpenFile(partial, O_WRONLY | O_CREAT | O_APPEND));
  int64_t done = SizeOf(partial);
  std::optional<int64_t> size;
  const auto take = [&](const HttpResponse& response, absl::string_view piece) {
    if (!size) {
      if (response.status != 206) done = 0;
      if (ftruncate(file.get(), done) != 0) return ErrnoError(partial.string());
      size = done + response.content_length;
    }
    done += std::ssize(piece);
    observer.on_progress(partial.stem(), done, std::max(*size, done));
    return WriteAll(file, piece);
  };
  HF_ASSIGN_OR_RETURN(
      const HttpResponse response,
      AskHub({.url = url, .range = done > 0 ? absl::StrCat(done, "-") : "", .take = take, .stop = observer.stop},
             observer));
  if (fsync(file.get()) != 0) return ErrnoError(partial.string());
  HF_ASSIGN_OR_RETURN(const FileDigest digest, DigestFile(partial, observer.stop));
  // The hub gives no SHA-256 for a small file. The tag of a store that it redirects to is some other hash.
  std::string promised = response.Header("x-linked-etag");
  if (promised.empty() && !response.redirected) promised = response.Header("etag");
  std::erase(promised, '"');
  if (response.succeeded() && (!IsSha256Hex(promised) || digest.sha256 == promised)) return digest.sha256;
  RemoveTree(partial);
  return absl::UnavailableError("what came does not have the hub's digest");
}

absl::StatusOr<std::string> DownloadWithRetries(const std::string& url, const fs::path& partial,
                                                const HubObserver& observer) {
  int64_t furthest = SizeOf(partial);
  for (int fruitless = 0;;) {
    absl::StatusOr<std::string> sha256 = Download(url, partial, observer);
    if (SizeOf(partial) <= furthest) ++fruitless;
    furthest = std::max(furthest, SizeOf(partial));
    if (!absl::IsUnavailable(sha256.status()) || IsOffline() || fruitless == kMostFruitlessTries) return sha256;
    observer.say(absl::StrCat(partial.stem().string(), ": ", sha256.status().message(), "; trying again"));
    if (!SleepUnlessStopped(observer.stop, absl::Seconds(fruitless))) return absl::CancelledError("interrupted");
  }
}

}  // namespace

absl::StatusOr<HubSnapshot> HubSnapshot::Open(absl::string_view model, const HubObserver& observer) {
  model = absl::StripSuffix(absl::StripAsciiWhitespace(model), "/");
  const bool is_page =
      absl::ConsumePrefix(&model, Endpoint() + "/") || absl::ConsumePrefix(&model, absl::StrCat(kPublicHub, "/"));
  const std::string name = is_page ? absl::StrReplaceAll(model, {{"/tree/", "@"}}) : std::string(model);
  std::string repository;
  std::string revision;
  if (!RE2::FullMatch(name, R"(([\w-][\w.-]{0,95}/[\w-][\w.-]{0,95})(?:@(.*))?)", &repository, &revision)) {
    return absl::InvalidArgumentError("it is no hub name like OWNER/MODEL");
  }
  revision = PercentEncode(revision.empty() ? "main" : revision);
  const fs::path kept =
      OurCache() / FolderName(repository) / (absl::StrReplaceAll(revision, {{"%2F", "%2f"}}) + ".json");
  const absl::StatusOr<HttpResponse> listing = AskHub(
      {.url = absl::StrCat(Endpoint(), "/api/models/", repository, "/revision/", revision), .stop = observer.stop},
      observer, /*may_wait=*/!IsFile(kept));
  if (absl::IsUnavailable(listing.status()) && IsFile(kept)) {
    observer.say(absl::StrCat("using the cached copy: ", listing.status().message()));
    HF_ASSIGN_OR_RETURN(const std::string earlier, ReadFile(kept));
    return ReadListing(repository, earlier);
  }
  HF_RETURN_IF_ERROR(listing.status());
  HF_ASSIGN_OR_RETURN(HubSnapshot snapshot, ReadListing(repository, listing->body));
  HF_RETURN_IF_ERROR(MakeFolder(kept.parent_path()));
  HF_RETURN_IF_ERROR(WriteFileAtomically(kept, listing->body));
  return snapshot;
}

absl::StatusOr<fs::path> HubSnapshot::Fetch(const std::string& name, const HubObserver& observer) const {
  const fs::path theirs =
      fs::path(Variable("HF_HUB_CACHE", TheirHome() / "hub")) / FolderName(repository) / "snapshots" / commit / name;
  // Hugging Face's client links weights to a file that is named for their SHA-256.
  if (std::error_code error; IsSound(theirs, fs::read_symlink(theirs, error).filename(), observer.stop)) return theirs;
  const fs::path folder = OurCache() / FolderName(repository) / commit;
  const fs::path path = folder / name;
  const fs::path note = folder / (name + ".sha256");
  if (IsFile(path) && !IsFile(note)) {
    // It is taken as it is now, and held to that from here on.
    HF_ASSIGN_OR_RETURN(const FileDigest digest, DigestFile(path, observer.stop));
    WriteFileAtomically(note, digest.sha256).IgnoreError();
    return path;
  }
  const auto is_cached = [&] { return IsSound(path, ReadFile(note).value_or(""), observer.stop); };
  if (is_cached()) return path;
  HF_RETURN_IF_ERROR(MakeFolder(folder));
  HF_ASSIGN_OR_RETURN(const Fd lock, AwaitLock(folder / ".lock", observer));
  if (is_cached()) return path;
  if (observer.stop.stop_requested()) return absl::CancelledError("interrupted");
  if (IsFile(theirs) || IsFile(path)) observer.say(absl::StrCat("the cached copy of ", name, " is damaged"));
  const fs::path partial = folder / (name + ".partial");
  const absl::StatusOr<std::string> sha256 = DownloadWithRetries(
      absl::StrCat(Endpoint(), "/", repository, "/resolve/", commit, "/", PercentEncode(name)), partial, observer);
  HF_RETURN_IF_ERROR(Annotate(sha256.status(), absl::StrCat("cannot download ", name)));
  HF_RETURN_IF_ERROR(WriteFileAtomically(note, *sha256));
  if (rename(partial.c_str(), path.c_str()) != 0) return ErrnoError(path.string());
  return path;
}

}  // namespace hexforge
