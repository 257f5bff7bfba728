#include "server/access/administration.h"

#include <algorithm>
#include <limits>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "common/os/status.h"
#include "common/text/enum_words.h"
#include "common/text/printable.h"
#include "common/text/suggest.h"
#include "common/text/units.h"
#include "server/access/admin_log.h"
#include "server/access/tokens.h"

namespace hexforge {
namespace {

constexpr char kSelectTokens[] =
    "SELECT substr(sha256, 1, 16), name, role, project, created, expires, revoked FROM tokens ";
constexpr absl::Duration kLongestLifetime = absl::Hours(10 * 366 * 24);

bool IsSet(const Value& value) { return value.type != Value::Type::kNull; }

v1::Token ToToken(const Row& row, absl::Time now) {
  v1::Token token;
  token.set_id(row[0].bytes);
  token.set_name(row[1].bytes);
  if (v1::Role role{}; v1::Role_Parse("ROLE_" + absl::AsciiStrToUpper(row[2].bytes), &role)) token.set_role(role);
  if (token.role() != v1::ROLE_WORKER) token.set_project(row[3].bytes);
  *token.mutable_create_time() = ToProto(row[4].time());
  if (IsSet(row[5])) *token.mutable_expire_time() = ToProto(row[5].time());
  if (IsSet(row[6])) *token.mutable_revoke_time() = ToProto(row[6].time());
  token.set_ended(IsSet(row[6]) || (IsSet(row[5]) && row[5].time() <= now));
  return token;
}

std::string Describe(const v1::Token& token) {
  return absl::StrCat(token.id(), ": ", token.name(), ", ", Word(token.role()), token.project().empty() ? "" : " of ",
                      token.project());
}

v1::Project ToProject(const Row& row) {
  v1::Project project;
  project.set_name(row[0].bytes);
  if (IsSet(row[1])) *project.mutable_create_time() = ToProto(row[1].time());
  return project;
}

absl::Status CheckProjectExists(Transaction& tx, const std::string& name) {
  const std::vector<std::string> names = tx.Texts("SELECT name FROM projects ORDER BY name");
  if (absl::c_linear_search(names, name)) return absl::OkStatus();
  const std::string shown = Printable(name, 100);
  const std::vector<std::string> near = NearestChoices(shown, names);
  return absl::NotFoundError(absl::StrCat("there is no project '", shown, "'",
                                          near.empty() ? "; make it with hexforge project create"
                                                       : " (did you mean " + absl::StrJoin(near, " or ") + "?)"));
}

// The name becomes part of each blob's path.
bool IsProjectName(const std::string& name) {
  const auto allowed = [](char c) { return absl::ascii_islower(c) || absl::ascii_isdigit(c) || c == '-' || c == '_'; };
  return !name.empty() && name.size() <= 63 && absl::ascii_isalnum(name[0]) && absl::c_all_of(name, allowed);
}

}  // namespace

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
  const std::optional<Role> role = FindRole(Word(request.role()));
  if (!role) return absl::InvalidArgumentError("a token needs a role: viewer, submitter, worker or admin");
  const absl::Duration lifetime = request.has_lifetime() ? FromProto(request.lifetime()) : absl::InfiniteDuration();
  if (request.has_lifetime() && (lifetime <= absl::ZeroDuration() || lifetime > kLongestLifetime)) {
    return absl::InvalidArgumentError("a token's lifetime must be above zero and at most 10 years");
  }
  Caller holder{.role = *role, .name = request.name()};
  if (*role != Role::kWorker) {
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

absl::StatusOr<v1::Project> CreateProject(Transaction& tx, const Caller& admin, const std::string& name) {
  if (!IsProjectName(name)) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", Printable(name, 100),
                     "' cannot name a project: use 1 to 63 lower-case letters, digits, - and _, starting with a letter "
                     "or digit"));
  }
  if (const auto row = tx.First("SELECT name, created FROM projects WHERE name = ?", {name})) return ToProject(*row);
  const Row row = {name, tx.Now()};
  tx.Run("INSERT INTO projects (name, created) VALUES (?, ?)", row);
  LogAdminAction(tx, admin, "project.create", name);
  return ToProject(row);
}

absl::StatusOr<v1::ListProjectsResponse> ListProjects(Transaction& tx) {
  v1::ListProjectsResponse response;
  for (const Row& row : tx.Run("SELECT name, created FROM projects ORDER BY name")) {
    *response.add_projects() = ToProject(row);
  }
  return response;
}

absl::StatusOr<v1::ListAdminActionsResponse> ListAdminActions(Transaction& tx,
                                                              const v1::ListAdminActionsRequest& request) {
  if (request.page_size() < 0) return absl::InvalidArgumentError("the page size cannot be negative");
  const int size = request.page_size() == 0 ? 50 : std::min(request.page_size(), 1000);
  int64_t newest = std::numeric_limits<int64_t>::max();
  if (!request.page_token().empty() && (!absl::SimpleAtoi(request.page_token(), &newest) || newest < 1)) {
    return absl::InvalidArgumentError("the page token is not one that this server gave");
  }
  v1::ListAdminActionsResponse response;
  for (const Row& row : tx.Run("SELECT number, acted, actor, token_id, action, detail FROM admin_log WHERE number <= ? "
                               "ORDER BY number DESC LIMIT ?",
                               {newest, size + 1})) {
    if (response.actions_size() == size) {
      response.set_next_page_token(absl::StrCat(row[0].integer));
      break;
    }
    v1::AdminAction& action = *response.add_actions();
    *action.mutable_time() = ToProto(row[1].time());
    action.set_actor(row[2].bytes);
    action.set_token_id(row[3].bytes);
    action.set_action(row[4].bytes);
    action.set_detail(row[5].bytes);
  }
  return response;
}

}  // namespace hexforge
