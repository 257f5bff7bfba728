#include "server/http/routes.h"

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "common/monitoring/metrics.h"
#include "common/os/status.h"
#include "server/http/origin.h"
#include "server/store/installation.h"

namespace hexforge {
namespace {

enum class Needs {
  // Probes and scrapers call the server by any name.
  kNothing,
  // Our own Host, and no foreign Origin.
  kOwnSite,
  // That, and a token. What the token may do is up to the RPC behind the route.
  kToken,
};

struct Route {
  // GET stands for HEAD too.
  absl::string_view method;
  // A `*` at its end stands for anything.
  absl::string_view path;
  Needs needs;
  absl::Status (*answer)(Exchange&);
};

absl::Status SayHealthy(Exchange& exchange) {
  exchange.response.set_content("ok\n", "text/plain");
  return absl::OkStatus();
}

absl::Status SayReady(Exchange& exchange) {
  const absl::Status status = exchange.site.database.ReadFor(LastSweep).status();
  exchange.response.status = status.ok() ? 200 : 503;
  exchange.response.set_content(status.ok() ? "ok\n" : "the database does not answer\n", "text/plain");
  return absl::OkStatus();
}

absl::Status SendMetrics(Exchange& exchange) {
  exchange.response.set_content(exchange.site.options.render_metrics(), kMetricsContentType);
  return absl::OkStatus();
}

// The first that fits is taken.
constexpr Route kRoutes[] = {
    {"GET", "/healthz", Needs::kNothing, SayHealthy},
    {"GET", "/readyz", Needs::kNothing, SayReady},
    {"GET", "/metrics", Needs::kNothing, SendMetrics},
    {"GET", "/sign-in", Needs::kOwnSite, SignInWithLink},
    {"GET", "/api/session", Needs::kOwnSite, ShowSession},
    {"POST", "/api/session", Needs::kOwnSite, SignInWithToken},
    {"DELETE", "/api/session", Needs::kOwnSite, SignOut},
    {"POST", "/api/files", Needs::kToken, UploadFile},
    {"GET", "/api/files/*", Needs::kToken, DownloadFile},
    {"POST", "/api/hexforge.v1.*", Needs::kToken, CallMethod},
    {"GET", "/*", Needs::kOwnSite, ServePage},
};

bool Fits(const Route& route, absl::string_view path) {
  absl::string_view start = route.path;
  if (!absl::ConsumeSuffix(&start, "*")) return path == start;
  return absl::StartsWith(path, start) && absl::StartsWith(path, "/api/") == absl::StartsWith(start, "/api/");
}

absl::Status Follow(const Route& route, Exchange& exchange) {
  if (route.needs != Needs::kNothing) HF_RETURN_IF_ERROR(CheckHostAndOrigin(exchange));
  if (route.needs == Needs::kToken) {
    HF_ASSIGN_OR_RETURN(exchange.token, TokenOf(exchange));
  }
  exchange.rest = exchange.request.path.substr(absl::StripSuffix(route.path, "*").size());
  return route.answer(exchange);
}

absl::Status Dispatch(Exchange& exchange) {
  const std::string method = exchange.request.method == "HEAD" ? "GET" : exchange.request.method;
  std::string allowed;
  for (const Route& route : kRoutes) {
    if (!Fits(route, exchange.request.path)) continue;
    if (route.method == method) return Follow(route, exchange);
    if (!absl::StrContains(allowed, route.method)) absl::StrAppend(&allowed, allowed.empty() ? "" : ", ", route.method);
  }
  if (allowed.empty()) return absl::NotFoundError("there is no such path; an RPC's is /api/hexforge.v1.Service/Method");
  exchange.response.set_header("Allow", allowed);
  return WithHttpStatus(405, absl::InvalidArgumentError("this path takes " + allowed));
}

}  // namespace

void Answer(Exchange& exchange) {
  if (const absl::Status status = Dispatch(exchange); !status.ok()) exchange.SendError(status);
}

}  // namespace hexforge
