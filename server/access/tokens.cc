#include "server/access/tokens.h"

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "common/os/digest.h"
#include "common/os/status.h"
#include "common/text/enum_words.h"
#include "common/text/printable.h"
#include "common/text/units.h"
#include "server/access/admin_log.h"
#include "server/access/projects.h"

namespace hexforge {
namespace {

constexpr char kSelectTokens[] =
    "SELECT substr(sha256, 1, 16), name, role, project, created, expires, revoked FROM tokens ";
constexpr absl::Duration kLongestLifetime = absl::Hours(10 * 366 * 24);

v1::Token ToToken(const Row& row, absl::Time now) {
  v1::Token token;
  token.set_id(row[0].bytes);
  token.set_name(row[1].bytes);
  token.set_role(ParseWord<v1::Role>("a role", row[2].bytes).value_or(v1::ROLE_UNSPECIFIED));
  if (token.role() != v1::ROLE_WORKER) token.set_project(row[3].bytes);
  *token.mutable_create_time() = ToProto(row[4].time());
  if (!row[5].is_null()) *token.mutable_expire_time() = ToProto(row[5].time());
  if (!row[6].is_null()) *token.mutable_revoke_time() = ToProto(row[6].time());
  token.set_ended(!row[6].is_null() || (!row[5].is_null() && row[5].time() <= now));
  return token;
}

std::string Describe(const v1::Token& token) {
  return absl::StrCat(token.id(), ": ", token.name(), ", ", Word(token.role()), token.project().empty() ? "" : " of ",
                      token.project());
}

absl::Status Ended(absl::string_view how, absl::Time when) {
  return absl::UnauthenticatedError(absl::StrCat("this token ", how, " on ",
                                                 absl::FormatTime("%Y-%m-%d at %H:%M UTC", when, absl::UTCTimeZone()),
                                                 "; ask an admin for a new one"));
}

}  // namespace

std::string NewSecret() { return "hxf_" + RandomHex(24); }

std::string TokenId(absl::string_view secret) { return Sha256Hex(secret).substr(0, 16); }

std::optional<std::string> BearerToken(absl::string_view header) {
  constexpr absl::string_view kScheme = "Bearer ";
  if (!absl::StartsWithIgnoreCase(header, kScheme)) return std::nullopt;
  return std::string(absl::StripAsciiWhitespace(header.substr(kScheme.size())));
}

bool StoreToken(Transaction& tx, absl::string_view secret, const Caller& holder, absl::Time expires) {
  return tx
      .First(
          "INSERT INTO tokens (sha256, project, role, name, created, expires) VALUES (?, ?, ?, ?, ?, ?) "
          "ON CONFLICT DO NOTHING RETURNING created",
          {Sha256Hex(secret), holder.project, Word(holder.role), holder.name, tx.Now(),
           Value::If(expires != absl::InfiniteFuture(), expires)})
      .has_value();
}

absl::StatusOr<Caller> Authenticate(Database& database, absl::string_view secret) {
  return database.ReadFor([&](Transaction& tx) -> absl::StatusOr<Caller> {
    const std::optional<Row> row = tx.First(absl::StrCat(kSelectTokens, "WHERE sha256 = ?"), {Sha256Hex(secret)});
    const v1::Token token = row ? ToToken(*row, tx.Now()) : v1::Token();
    if (token.role() == v1::ROLE_UNSPECIFIED) return absl::UnauthenticatedError("the server does not know this token");
    if (token.has_revoke_time()) return Ended("was revoked", FromProto(token.revoke_time()));
    if (token.ended()) return Ended("expired", FromProto(token.expire_time()));
    return Caller{token.project(), token.role(), token.name(), token.id()};
  });
}

absl::StatusOr<v1::Token> FindToken(Transaction& tx, const std::string& id) {
  // It is not quoted: it may be a secret, given by mistake.
  if (id.size() != 16 || !absl::c_all_of(id, absl::ascii_isxdigit)) {
    return absl::InvalidArgumentError("a token's id is 16 hex digits; see hexforge token list");
  }
  const std::optional<Row> row =
      tx.First(absl::StrCat(kSelectTokens, "WHERE substr(sha256, 1, 16) = ?"), {absl::AsciiStrToLower(id)});
  if (!row) return absl::NotFoundError(absl::StrCat("no token has the id ", id, "; see hexforge token list"));
  return ToToken(*row, tx.Now());
}

absl::StatusOr<v1::CreateTokenResponse> CreateToken(Transaction& tx, const Caller& admin,
                                                    const v1::CreateTokenRequest& request) {
  if (request.name().empty() || Printable(request.name(), 100) != request.name()) {
    return absl::InvalidArgumentError("a token's name must be 1 to 100 bytes of printable text");
  }
  if (request.role() == v1::ROLE_UNSPECIFIED || !v1::Role_IsValid(request.role())) {
    return absl::InvalidArgumentError("a token needs a role: viewer, submitter, worker or admin");
  }
  const absl::Duration lifetime = request.has_lifetime() ? FromProto(request.lifetime()) : absl::InfiniteDuration();
  if (request.has_lifetime() && (lifetime <= absl::ZeroDuration() || lifetime > kLongestLifetime)) {
    return absl::InvalidArgumentError("a token's lifetime must be above zero and at most 10 years");
  }
  Caller holder{.role = request.role(), .name = request.name()};
  if (request.role() != v1::ROLE_WORKER) {
    holder.project = request.project().empty() ? admin.project : request.project();
    HF_RETURN_IF_ERROR(CheckProjectExists(tx, holder.project));
  } else if (!request.project().empty()) {
    return absl::InvalidArgumentError("a worker serves every project, so its token cannot name one");
  }
  v1::CreateTokenResponse response;
  response.set_secret(NewSecret());
  StoreToken(tx, response.secret(), holder, tx.Now() + lifetime);
  HF_ASSIGN_OR_RETURN(*response.mutable_token(), FindToken(tx, TokenId(response.secret())));
  LogAdminAction(tx, admin, "token.create", Describe(response.token()));
  return response;
}

absl::StatusOr<v1::ListTokensResponse> ListTokens(Transaction& tx, const v1::ListTokensRequest& request) {
  if (!request.project().empty()) HF_RETURN_IF_ERROR(CheckProjectExists(tx, request.project()));
  v1::ListTokensResponse response;
  for (const Row& row : tx.Run(absl::StrCat(kSelectTokens, "ORDER BY created, sha256"))) {
    v1::Token token = ToToken(row, tx.Now());
    if (!request.project().empty() && token.project() != request.project()) continue;
    if (request.show_ended() || !token.ended()) *response.add_tokens() = std::move(token);
  }
  return response;
}

absl::StatusOr<v1::Token> RevokeToken(Transaction& tx, const Caller& admin, const std::string& id) {
  HF_ASSIGN_OR_RETURN(const v1::Token token, FindToken(tx, id));
  if (token.has_revoke_time()) return token;
  tx.Run("UPDATE tokens SET revoked = ? WHERE substr(sha256, 1, 16) = ?", {tx.Now(), token.id()});
  LogAdminAction(tx, admin, "token.revoke", Describe(token));
  return FindToken(tx, id);
}

}  // namespace hexforge
