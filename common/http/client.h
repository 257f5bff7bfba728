// HTTP requests, through libcurl. They obey the environment's proxy variables, and reuse connections. Thread-safe.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace hexforge {

struct HttpResponse {
  bool succeeded() const { return status / 100 == 2; }
  // By its lower-case name, from the last response on the way that has it. Empty if none has.
  std::string Header(const std::string& name) const { return headers.contains(name) ? headers.at(name) : ""; }

  int64_t status = 0;
  std::map<std::string, std::string> headers;
  bool redirected = false;
  // -1 if the server does not say.
  int64_t content_length = -1;
  // At most 64 MiB: a longer one fails the request.
  std::string body;
};

struct HttpRequest {
  std::string method = "GET";
  std::string url;
  // As "name: value". An `authorization` goes only to the URL's own host.
  std::vector<std::string> headers;
  absl::string_view body;
  // Such as "0-99" or "100-". A server that obliges answers 206.
  std::string range;
  // If it has a region, the request is signed for S3.
  struct {
    std::string region, access_key, secret_key;
  } s3;
  // Empty for the system's certificates.
  std::string ca_file;
  bool follow_redirects = false;
  // How long the server may send nothing.
  absl::Duration silence = absl::Minutes(1);
  // If set, it gets each piece of a successful response's body, which is then not kept. An error ends the request.
  std::function<absl::Status(const HttpResponse&, absl::string_view piece)> take;
  std::stop_token stop;
};

// Any HTTP status is a response. UNAUTHENTICATED if the server's certificate is not trusted, and UNAVAILABLE if there
// is no response, or it is cut off or stalls.
absl::StatusOr<HttpResponse> Send(const HttpRequest& request);

// Escapes all but RFC 3986's unreserved characters.
std::string PercentEncode(absl::string_view text);

}  // namespace hexforge
