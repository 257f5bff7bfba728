#include "server/http/edge.h"

#include "common/os/installation.h"
#include "common/os/status.h"
#include "server/api/grpc_edge.h"
#include "server/http/routes.h"

namespace hexforge {
namespace {

// With the listener's 512 connections, these leave most for short requests.
constexpr int kMaxStreams = 128;
constexpr int kMaxTransfers = 64;

httplib::Headers SafetyHeaders() {
  return {
      {"Content-Security-Policy",
       "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; font-src 'self'; "
       "connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"},
      {"X-Content-Type-Options", "nosniff"},
      {"X-Frame-Options", "DENY"},
      // Under `no-referrer`, a browser may send our own pages' origin as `null`.
      {"Referrer-Policy", "same-origin"},
      {"Cross-Origin-Resource-Policy", "same-origin"},
      {"Cache-Control", "no-store"},
  };
}

struct RunningEdge final : HttpEdge {
  RunningEdge(Database& database, GrpcEdge& grpc, const Options& options)
      : site{.options = options,
             .database = database,
             .channel = grpc.InProcessChannel(),
             .streams = Quota(kMaxStreams),
             .transfers = Quota(kMaxTransfers),
             .spooled_bytes = Quota(options.blob_budget_bytes)} {}

  ~RunningEdge() override { site.closing = true; }

  int port() const override { return listener->port(); }

  Site site;
  std::unique_ptr<HttpListener> listener;
};

}  // namespace

absl::StatusOr<std::unique_ptr<HttpEdge>> HttpEdge::Start(Database& database, GrpcEdge& grpc, Options options) {
  options.host_names.insert(options.host_names.end(), {"localhost", options.host, HostName()});
  auto edge = std::make_unique<RunningEdge>(database, grpc, options);
  const auto answer = [site = &edge->site](const httplib::Request& request, const BodyReader& body,
                                           httplib::Response& response) {
    Exchange exchange{*site, request, body, response};
    Answer(exchange);
  };
  auto listener =
      HttpListener::Start({options.host, options.port, options.certificate, options.key, SafetyHeaders()}, answer);
  if (absl::IsUnavailable(listener.status())) {
    return absl::UnavailableError(
        absl::StrCat(listener.status().message(), "; if it is in use, choose another --http-port"));
  }
  HF_ASSIGN_OR_RETURN(edge->listener, std::move(listener));
  return edge;
}

}  // namespace hexforge
