// Whose a request is: the routes that give and take the cookie, and the token behind it.
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/os/status.h"
#include "common/text/enum_words.h"
#include "server/access/sessions.h"
#include "server/access/tokens.h"
#include "server/http/origin.h"
#include "server/http/routes.h"

namespace hexforge {
namespace {

constexpr int64_t kMaxSignInBytes = 16 << 10;

// A browser sends a host's cookies to all of its ports, so each server's needs a name of its own.
std::string CookieName(const Exchange& exchange) {
  const std::string port = AuthorityOf(exchange.request).port;
  return absl::StrCat(exchange.IsSecure() ? "__Host-" : "", "hexforge", port.empty() ? "" : "-", port);
}

// Empty if there is none.
std::string Cookie(const Exchange& exchange) {
  const std::string start = CookieName(exchange) + "=";
  for (auto [header, end] = exchange.request.headers.equal_range("Cookie"); header != end; ++header) {
    for (absl::string_view cookie : absl::StrSplit(header->second, ';')) {
      cookie = absl::StripAsciiWhitespace(cookie);
      if (absl::ConsumePrefix(&cookie, start)) return std::string(cookie);
    }
  }
  return "";
}

void SetCookie(const Exchange& exchange, const std::string& value, absl::Duration life) {
  exchange.response.set_header(
      "Set-Cookie", absl::StrCat(CookieName(exchange), "=", value, "; Path=/; Max-Age=", absl::ToInt64Seconds(life),
                                 "; HttpOnly; SameSite=Strict", exchange.IsSecure() ? "; Secure" : ""));
}

absl::Status SendCaller(const Exchange& exchange, const Caller& caller) {
  const nlohmann::json json = {{"name", caller.name}, {"role", Word(caller.role)}, {"project", caller.project}};
  return exchange.SendJson(json.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

absl::StatusOr<Caller> SignIn(const Exchange& exchange, const std::string& token) {
  Database& database = exchange.site.database;
  HF_ASSIGN_OR_RETURN(Caller caller, Authenticate(database, token));
  if (caller.role == v1::ROLE_WORKER) {
    return absl::PermissionDeniedError("this is a worker's token; sign in with the one in client.toml");
  }
  HF_RETURN_IF_ERROR(CloseSession(database, Cookie(exchange)));
  HF_ASSIGN_OR_RETURN(const Session session, OpenSession(database, SessionKind::kCookie, token));
  SetCookie(exchange, session.secret, kCookieLife);
  return caller;
}

absl::StatusOr<std::string> OfferedToken(const Exchange& exchange) {
  const httplib::Request& request = exchange.request;
  // Another scheme may be meant for a proxy in front.
  if (const auto token = BearerToken(request.get_header_value("Authorization"))) return *token;
  const std::string cookie = Cookie(exchange);
  if (cookie.empty()) return absl::UnauthenticatedError("sign in, or send the header 'Authorization: Bearer <token>'");
  if (request.method == "POST" && !request.has_header("Origin")) {
    return absl::PermissionDeniedError("a POST that relies on the cookie needs an Origin header");
  }
  return TokenOfSession(exchange.site.database, SessionKind::kCookie, cookie);
}

// People paste a token with its quotes, or with all of its line in client.toml.
std::string Unwrap(absl::string_view pasted) {
  pasted = absl::StripAsciiWhitespace(pasted);
  const size_t open = pasted.find('"');
  if (!absl::EndsWith(pasted, "\"") || open + 1 == pasted.size()) return std::string(pasted);
  return std::string(pasted.substr(open + 1, pasted.size() - open - 2));
}

}  // namespace

absl::StatusOr<std::string> TokenOf(const Exchange& exchange) {
  HF_ASSIGN_OR_RETURN(std::string token, OfferedToken(exchange));
  HF_RETURN_IF_ERROR(Authenticate(exchange.site.database, token).status());
  return token;
}

absl::Status ShowSession(Exchange& exchange) {
  const absl::StatusOr<std::string> token = OfferedToken(exchange);
  const absl::StatusOr<Caller> caller = token.ok() ? Authenticate(exchange.site.database, *token) : token.status();
  if (absl::IsUnauthenticated(caller.status())) return exchange.SendJson("{}");
  return caller.ok() ? SendCaller(exchange, *caller) : caller.status();
}

absl::Status SignInWithToken(Exchange& exchange) {
  HF_ASSIGN_OR_RETURN(const std::string text, exchange.ReadJson(kMaxSignInBytes));
  const auto json = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  const auto token = json.find("token");
  if (token == json.end() || !token->is_string()) return absl::InvalidArgumentError(R"(send {"token": "..."})");
  HF_ASSIGN_OR_RETURN(const Caller caller, SignIn(exchange, Unwrap(token->get<std::string>())));
  return SendCaller(exchange, caller);
}

absl::Status SignInWithLink(Exchange& exchange) {
  const httplib::Request& request = exchange.request;
  // Only a visit uses the link up: not a link checker, nor a picture on another site's page.
  const std::string destination = request.get_header_value("Sec-Fetch-Dest");
  if (!request.has_param("code") || request.method != "GET" || !(destination.empty() || destination == "document")) {
    return ServePage(exchange);
  }
  const absl::StatusOr<std::string> token =
      TokenOfSession(exchange.site.database, SessionKind::kLink, request.get_param_value("code"));
  const absl::Status status = token.ok() ? SignIn(exchange, *token).status() : token.status();
  if (!status.ok() && !absl::IsUnauthenticated(status)) return status;
  exchange.response.set_redirect(status.ok() ? "/" : "/?sign-in=expired", 303);
  return absl::OkStatus();
}

absl::Status SignOut(Exchange& exchange) {
  HF_RETURN_IF_ERROR(CloseSession(exchange.site.database, Cookie(exchange)));
  SetCookie(exchange, "", absl::ZeroDuration());
  return exchange.SendJson("{}");
}

}  // namespace hexforge
