#include "common/http/client.h"

#include <curl/curl.h>

#include <array>
#include <memory>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/synchronization/mutex.h"

namespace hexforge {
namespace {

constexpr size_t kMostBodyBytes = 64 << 20;

// Each idle handle keeps its connection open.
class Handles {
 public:
  Handles() { curl_global_init(CURL_GLOBAL_DEFAULT); }

  CURL* Take() {
    const absl::MutexLock lock(&mutex_);
    if (idle_.empty()) return curl_easy_init();
    CURL* handle = idle_.back();
    idle_.pop_back();
    return handle;
  }

  void GiveBack(CURL* handle) {
    constexpr size_t kMostIdle = 16;
    curl_easy_reset(handle);
    if (const absl::MutexLock lock(&mutex_); idle_.size() < kMostIdle) return idle_.push_back(handle);
    curl_easy_cleanup(handle);
  }

 private:
  absl::Mutex mutex_;
  std::vector<CURL*> idle_ ABSL_GUARDED_BY(mutex_);
};

struct Transfer {
  const HttpRequest& request;
  CURL* handle;
  HttpResponse response;
  absl::Status taken;

  void ReadStatus() {
    long status = 0;
    long redirects = 0;
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(handle, CURLINFO_REDIRECT_COUNT, &redirects);
    curl_easy_getinfo(handle, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &response.content_length);
    response.status = status;
    response.redirected = redirects > 0;
  }
};

size_t OnHeader(char* bytes, size_t, size_t size, void* transfer) {
  const std::pair<absl::string_view, absl::string_view> header =
      absl::StrSplit(absl::string_view(bytes, size), absl::MaxSplits(':', 1));
  static_cast<Transfer*>(transfer)->response.headers[absl::AsciiStrToLower(header.first)] =
      std::string(absl::StripAsciiWhitespace(header.second));
  return size;
}

size_t OnBody(char* bytes, size_t, size_t size, void* pointer) {
  Transfer& transfer = *static_cast<Transfer*>(pointer);
  transfer.ReadStatus();
  if (transfer.request.take && transfer.response.succeeded()) {
    transfer.taken = transfer.request.take(transfer.response, {bytes, size});
  } else if (transfer.response.body.append(bytes, size).size() > kMostBodyBytes) {
    transfer.taken = absl::UnavailableError("the answer is too long");
  }
  return transfer.taken.ok() ? size : 0;
}

int OnTick(void* transfer, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return static_cast<Transfer*>(transfer)->request.stop.stop_requested() ? 1 : 0;
}

void SetOptions(CURL* handle, const HttpRequest& request) {
  curl_easy_setopt(handle, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  if (request.method == "HEAD") curl_easy_setopt(handle, CURLOPT_NOBODY, 1L);
  if (request.method == "PUT" || request.method == "POST") {
    curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    curl_easy_setopt(handle, CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
  }
  if (!request.range.empty()) curl_easy_setopt(handle, CURLOPT_RANGE, request.range.c_str());
  if (!request.ca_file.empty()) curl_easy_setopt(handle, CURLOPT_CAINFO, request.ca_file.c_str());
  if (!request.s3.region.empty()) {
    curl_easy_setopt(handle, CURLOPT_AWS_SIGV4, ("aws:amz:" + request.s3.region + ":s3").c_str());
    curl_easy_setopt(handle, CURLOPT_USERNAME, request.s3.access_key.c_str());
    curl_easy_setopt(handle, CURLOPT_PASSWORD, request.s3.secret_key.c_str());
  }
  curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(handle, CURLOPT_FOLLOWLOCATION, long{request.follow_redirects});
  curl_easy_setopt(handle, CURLOPT_MAXREDIRS, 10L);
  curl_easy_setopt(handle, CURLOPT_USERAGENT, "hexforge");
  curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, 10L);
  curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, long{absl::ToInt64Seconds(request.silence)});
}

}  // namespace

absl::StatusOr<HttpResponse> Send(const HttpRequest& request) {
  static Handles& handles = *new Handles;
  CURL* handle = handles.Take();
  if (handle == nullptr) return absl::InternalError("libcurl cannot start");
  Transfer transfer{request, handle};
  std::array<char, CURL_ERROR_SIZE> error{};
  curl_slist* headers = nullptr;
  for (const std::string& line : request.headers) headers = curl_slist_append(headers, line.c_str());
  const absl::Cleanup release = [&] {
    handles.GiveBack(handle);
    curl_slist_free_all(headers);
  };
  SetOptions(handle, request);
  curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
  curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, error.data());
  curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, OnHeader);
  curl_easy_setopt(handle, CURLOPT_HEADERDATA, &transfer);
  curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, OnBody);
  curl_easy_setopt(handle, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, OnTick);
  curl_easy_setopt(handle, CURLOPT_XFERINFODATA, &transfer);
  curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
  const CURLcode code = curl_easy_perform(handle);
  if (!transfer.taken.ok()) return transfer.taken;
  if (code == CURLE_ABORTED_BY_CALLBACK) return absl::CancelledError("interrupted");
  const char* reason = error[0] != '\0' ? error.data() : curl_easy_strerror(code);
  if (code == CURLE_PEER_FAILED_VERIFICATION) return absl::UnauthenticatedError(reason);
  if (code != CURLE_OK) return absl::UnavailableError(reason);
  transfer.ReadStatus();
  return std::move(transfer.response);
}

std::string PercentEncode(absl::string_view text) {
  // libcurl takes a length of 0 for that of a C string.
  const std::unique_ptr<char, void (*)(void*)> escaped(
      curl_easy_escape(nullptr, text.empty() ? "" : text.data(), static_cast<int>(text.size())), curl_free);
  return escaped.get();
}

}  // namespace hexforge
