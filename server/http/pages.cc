// The dashboard's files.
#include "absl/strings/match.h"
#include "server/dashboard/assets.h"
#include "server/http/routes.h"

namespace hexforge {

absl::Status ServePage(Exchange& exchange) {
  const DashboardAsset* asset = FindDashboardAsset(exchange.request.path);
  if (asset == nullptr) return absl::NotFoundError("the dashboard has no such file; load the page again");
  httplib::Response& response = exchange.response;
  response.headers.erase("Cache-Control");
  response.set_header("Cache-Control",
                      absl::StartsWith(asset->path, "/assets/") ? "max-age=31536000, immutable" : "no-cache");
  response.set_header("Vary", "Accept-Encoding");
  const bool gzip = !asset->gzip_bytes.empty() && exchange.request.has_header("Accept-Encoding");
  if (gzip) response.set_header("Content-Encoding", "gzip");
  const absl::string_view bytes = gzip ? asset->gzip_bytes : asset->bytes;
  // The library would compress a plain body again.
  response.set_content_provider(bytes.size(), std::string(asset->content_type),
                                [bytes](size_t offset, size_t length, httplib::DataSink& sink) {
                                  return sink.write(bytes.data() + offset, length);
                                });
  return absl::OkStatus();
}

}  // namespace hexforge
