#include "server/store/s3/signed_request.h"

#include <pugixml.hpp>
#include <random>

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
constexpr absl::Duration kSilence = absl::Seconds(10);

// libcurl 7.88 signs the query as it is written, so it is written in the signature's canonical form: sorted, with `=`
// after every name, and all but unreserved characters escaped.
std::string CanonicalQuery(const std::map<std::string, std::string>& query) {
  std::string text;
  for (const auto& [name, value] : query)
    absl::StrAppend(&text, text.empty() ? "?" : "&", name, "=", PercentEncode(value));
  return text;
}

struct Attempt {
  absl::StatusOr<HttpResponse> response;
  bool worth_retrying = false;
};

Attempt Interpret(const S3Request& request, HttpResponse response) {
  const bool accepted = response.succeeded();
  // The end of a multipart upload can fail after its status has been sent.
  if (accepted && request.method != "POST") return {std::move(response)};
  pugi::xml_document document;
  const bool whole = document.load_buffer(response.body.data(), response.body.size());
  const pugi::xml_node error = document.child("Error");
  if (accepted && whole && error.empty()) return {std::move(response)};
  const absl::string_view code = error.child_value("Code");
  std::string message = absl::StrCat("HTTP ", response.status);
  if (!code.empty()) absl::StrAppend(&message, " ", code, ": ", error.child_value("Message"));
  if (code == "NoSuchUpload" || code == "InvalidPart") return {absl::AbortedError(message)};
  if (response.status == 404 && (code == "NoSuchKey" || code == "NoSuchVersion" || request.method == "HEAD"))
    return {absl::NotFoundError(message)};
  return {absl::UnavailableError(message), accepted || response.status >= 500 || response.status == 429 ||
                                               response.status == 408 || code == "RequestTimeout" ||
                                               code == "OperationAborted"};
}

Attempt SendOnce(const S3Settings& settings, const S3Request& request, const std::string& body_sha256) {
  const absl::StatusOr<S3Credentials> keys = settings.credentials();
  if (!keys.ok()) return {absl::UnavailableError(keys.status().message()), true};
  // libcurl 7.88 does not send the first of these by itself. It signs every line here, so none may remove a header.
  std::vector<std::string> headers = {"x-amz-content-sha256: " + body_sha256};
  if (!keys->session_token.empty()) headers.push_back("x-amz-security-token: " + keys->session_token);
  if (request.method == "PUT" || request.method == "POST") headers.push_back("content-type: application/octet-stream");
  absl::StatusOr<HttpResponse> response =
      Send({.method = request.method,
            .url = absl::StrCat(settings.bucket_url, "/", request.key, CanonicalQuery(request.query)),
            .headers = std::move(headers),
            .body = request.body,
            .range = request.range,
            .s3 = {settings.region, keys->access_key, keys->secret_key},
            .ca_file = settings.ca_file,
            // Joining many parts can take minutes.
            .silence = request.method == "POST" ? 60 * kSilence : kSilence});
  if (response.ok()) return Interpret(request, *std::move(response));
  return {absl::UnavailableError(response.status().message()), absl::IsUnavailable(response.status())};
}

}  // namespace

absl::StatusOr<HttpResponse> SendSigned(const S3Settings& settings, const S3Request& request) {
  const std::string body_sha256 = Sha256Hex(request.body);
  const absl::Time deadline = absl::Now() + kRetryTime;
  Attempt attempt = SendOnce(settings, request, body_sha256);
  for (int done = 1; attempt.worth_retrying && done < kMostAttempts && absl::Now() < deadline; ++done) {
    std::random_device random;
    absl::SleepFor(kFirstPause * (1 << (done - 1)) * std::uniform_real_distribution(0.5, 1.0)(random));
    attempt = SendOnce(settings, request, body_sha256);
  }
  HF_RETURN_IF_ERROR(Annotate(attempt.response.status(), absl::StrCat("S3: ", request.method, " /", request.key)));
  return std::move(attempt.response);
}

}  // namespace hexforge
