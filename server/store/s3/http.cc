#include "server/store/s3/http.h"

#include <curl/curl.h>

#include <pugixml.hpp>
#include <random>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "common/os/digest.h"
#include "common/os/status.h"

namespace hexforge {
namespace {

// Short, as a transaction may be waiting. Clients and workers go on trying for much longer.
constexpr int kMostAttempts = 6;
constexpr absl::Duration kFirstPause = absl::Milliseconds(100);
// Long enough for a second try after a silence, which libcurl notices up to 6 s late.
constexpr absl::Duration kRetryTime = absl::Seconds(18);
constexpr long kSilentSeconds = 10;  // NOLINT(google-runtime-int): libcurl's type.
constexpr size_t kMostResponseBytes = 64 << 20;

// libcurl 7.88 signs the query as it is written, so it is written in the signature's canonical form: sorted, with `=`
// after every name, and all but unreserved characters escaped.
std::string CanonicalQuery(const std::map<std::string, std::string>& query) {
  std::string text;
  for (const auto& [name, value] : query) {
    absl::StrAppend(&text, text.empty() ? "?" : "&", name, "=");
    for (const char letter : value) {
      const bool plain = absl::ascii_isalnum(letter) || absl::StrContains("-_.~", letter);
      text += plain ? std::string(1, letter) : absl::StrFormat("%%%02X", static_cast<unsigned char>(letter));
    }
  }
  return text;
}

size_t AppendToBody(char* bytes, size_t, size_t count, void* body) {
  auto& text = *static_cast<std::string*>(body);
  return text.append(bytes, count).size() > kMostResponseBytes ? 0 : count;
}

struct Attempt {
  absl::StatusOr<S3Response> response;
  bool worth_retrying = false;
};

Attempt Interpret(const S3Request& request, int64_t http_status, S3Response response) {
  const bool accepted = http_status / 100 == 2;
  // The end of a multipart upload can fail after its status has been sent.
  if (accepted && request.method != "POST") return {std::move(response)};
  pugi::xml_document document;
  const bool whole = document.load_buffer(response.body.data(), response.body.size());
  const pugi::xml_node error = document.child("Error");
  if (accepted && whole && error.empty()) return {std::move(response)};
  const absl::string_view code = error.child_value("Code");
  std::string message = absl::StrCat("HTTP ", http_status);
  if (!code.empty()) absl::StrAppend(&message, " ", code, ": ", error.child_value("Message"));
  if (code == "NoSuchUpload" || code == "InvalidPart") return {absl::AbortedError(message)};
  if (http_status == 404 && (code == "NoSuchKey" || code == "NoSuchVersion" || request.method == "HEAD"))
    return {absl::NotFoundError(message)};
  return {absl::UnavailableError(message), accepted || http_status >= 500 || http_status == 429 || http_status == 408 ||
                                               code == "RequestTimeout" || code == "OperationAborted"};
}

Attempt SendOnce(CURL* curl, const S3Settings& settings, const S3Request& request, const std::string& body_sha256) {
  const absl::StatusOr<S3Credentials> credentials = settings.credentials();
  if (!credentials.ok()) return {absl::UnavailableError(credentials.status().message()), true};
  curl_slist* headers = nullptr;
  const absl::Cleanup free_headers = [&] { curl_slist_free_all(headers); };
  // libcurl 7.88 does not send the first of these by itself. It signs every line here, so none may remove a header.
  const auto add_header = [&](const std::string& line) { headers = curl_slist_append(headers, line.c_str()); };
  add_header("x-amz-content-sha256: " + body_sha256);
  if (!credentials->session_token.empty()) add_header("x-amz-security-token: " + credentials->session_token);

  curl_easy_reset(curl);
  if (request.method == "PUT" || request.method == "POST") {
    add_header("content-type: application/octet-stream");
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
  }
  const std::string url = absl::StrCat(settings.bucket_url, "/", request.key, CanonicalQuery(request.query));
  S3Response response;
  std::string error(CURL_ERROR_SIZE, '\0');
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  if (request.method == "HEAD") curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
  if (!request.range.empty()) curl_easy_setopt(curl, CURLOPT_RANGE, request.range.c_str());
  if (!settings.ca_file.empty()) curl_easy_setopt(curl, CURLOPT_CAINFO, settings.ca_file.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
  curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, absl::StrCat("aws:amz:", settings.region, ":s3").c_str());
  curl_easy_setopt(curl, CURLOPT_USERNAME, credentials->access_key.c_str());
  curl_easy_setopt(curl, CURLOPT_PASSWORD, credentials->secret_key.c_str());
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kSilentSeconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  // Joining many parts can take minutes.
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, request.method == "POST" ? 60 * kSilentSeconds : kSilentSeconds);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, AppendToBody);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &response.body);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, error.data());
  const CURLcode result = curl_easy_perform(curl);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, nullptr);
  if (result != CURLE_OK) {
    return {absl::UnavailableError(error[0] == '\0' ? curl_easy_strerror(result) : error.c_str()),
            result != CURLE_PEER_FAILED_VERIFICATION};
  }
  long http_status = 0;  // NOLINT(google-runtime-int): libcurl's type.
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &http_status);
  curl_easy_getinfo(curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &response.content_length);
  if (curl_header* etag = nullptr; curl_easy_header(curl, "etag", 0, CURLH_HEADER, -1, &etag) == CURLHE_OK) {
    response.etag = etag->value;
  }
  if (curl_header* marker = nullptr;
      curl_easy_header(curl, "x-amz-delete-marker", 0, CURLH_HEADER, -1, &marker) == CURLHE_OK) {
    response.delete_marker = absl::EqualsIgnoreCase(marker->value, "true");
  }
  return Interpret(request, http_status, std::move(response));
}

}  // namespace

S3Http::S3Http(S3Settings settings) : settings_(std::move(settings)) { curl_global_init(CURL_GLOBAL_DEFAULT); }

S3Http::Handle S3Http::TakeHandle() {
  const absl::MutexLock lock(&mutex_);
  if (kept_.empty()) return {curl_easy_init(), curl_easy_cleanup};
  Handle handle = std::move(kept_.back());
  kept_.pop_back();
  return handle;
}

absl::StatusOr<S3Response> S3Http::Send(const S3Request& request) {
  Handle handle = TakeHandle();
  const std::string body_sha256 = Sha256Hex(request.body);
  const absl::Time deadline = absl::Now() + kRetryTime;
  Attempt attempt = SendOnce(handle.get(), settings_, request, body_sha256);
  for (int done = 1; attempt.worth_retrying && done < kMostAttempts && absl::Now() < deadline; ++done) {
    std::random_device random;
    absl::SleepFor(kFirstPause * (1 << (done - 1)) * std::uniform_real_distribution(0.5, 1.0)(random));
    attempt = SendOnce(handle.get(), settings_, request, body_sha256);
  }
  constexpr size_t kKeptHandles = 16;
  if (const absl::MutexLock lock(&mutex_); kept_.size() < kKeptHandles) kept_.push_back(std::move(handle));
  HF_RETURN_IF_ERROR(Annotate(attempt.response.status(), absl::StrCat("S3: ", request.method, " /", request.key)));
  return std::move(attempt.response);
}

}  // namespace hexforge
