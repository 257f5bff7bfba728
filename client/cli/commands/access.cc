// `hexforge token`, `project`, `whoami` and `admin-log`.

#include "client/cli/flag_values.h"
#include "client/cli/registry.h"
#include "client/cli/remote.h"
#include "common/os/digest.h"
#include "common/text/enum_words.h"
#include "common/text/printable.h"
#include "common/text/table.h"
#include "common/text/units.h"
#include "hexforge/v1/access_service.pb.h"

namespace hexforge {
namespace {

std::string When(const google::protobuf::Timestamp& time) {
  return time.seconds() == 0 ? "" : absl::FormatTime("%F %T", FromProto(time), absl::LocalTimeZone());
}

template <typename Tokens>
std::string FormatTokens(const Tokens& tokens) {
  Rows rows = {{"ID", "NAME", "ROLE", "PROJECT", "CREATED", "EXPIRES", "STATE"}};
  for (const v1::Token& token : tokens) {
    const char* ending = token.has_revoke_time() ? "revoked" : "expired";
    rows.push_back({token.id(), token.name(), Word(token.role()), token.project(), When(token.create_time()),
                    When(token.expire_time()), token.ended() ? ending : "valid"});
  }
  return FormatTable(rows);
}

Outcome PrintToken(const Context& context, const v1::Token& token) {
  return PrintResult(context, token, [&] { return FormatTokens(std::vector{token}); });
}

struct TokenFlags {
  std::string action;
  std::string subject;
  std::string role;
  std::optional<std::string> project;
  std::optional<std::string> expires;
  bool all = false;
};

void AddTokenFlags(const FlagGroup& group, TokenFlags& flags) {
  group.Add("ACTION", "", flags.action, "create, list or revoke").Required();
  group.Add("TOKEN", "", flags.subject, "To create: whose it is. To revoke: its id, or the token itself");
  group.Add("--role", "ROLE", flags.role, "For create: viewer, submitter, worker or admin");
  group.Add("--project", "NAME", flags.project, "For create: its project (yours). For list: only this project's");
  group.Add("--expires", "TIME", flags.expires, "For create: how long it lasts, such as 12h or 90d (for ever)");
  group.Switch("--all", flags.all, "For list: also those that have expired or been revoked");
}

Outcome CreateToken(const Context& context, const TokenFlags& flags) {
  v1::CreateTokenRequest request;
  request.set_name(Typed(flags.subject));
  HF_ASSIGN_OR_RETURN(const auto role, ParseWord<v1::Role>("--role", flags.role));
  request.set_role(role);
  request.set_project(Typed(flags.project.value_or("")));
  if (flags.expires) {
    HF_ASSIGN_OR_RETURN(const absl::Duration lifetime, ParseDuration(*flags.expires));
    *request.mutable_lifetime() = ToProto(lifetime);
  }
  HF_ASSIGN_OR_RETURN(const auto made, Ask<v1::CreateTokenResponse>(context, request));
  if (!context.json) context.err << FormatTokens(std::vector{made.token()}) << "The token is shown only this once:\n";
  return PrintResult(context, made, [&] { return Printable(made.secret()) + "\n"; });
}

Outcome ListTokens(const Context& context, const TokenFlags& flags) {
  v1::ListTokensRequest request;
  request.set_project(Typed(flags.project.value_or("")));
  request.set_show_ended(flags.all);
  HF_ASSIGN_OR_RETURN(const auto listed, Ask<v1::ListTokensResponse>(context, request));
  return PrintResult(context, listed, [&] { return FormatTokens(listed.tokens()); });
}

Outcome RevokeToken(const Context& context, const TokenFlags& flags) {
  const std::string given = Typed(flags.subject);
  v1::RevokeTokenRequest request;
  // No secret is shorter than 32 characters.
  request.set_id(given.size() >= 32 ? Sha256Hex(given).substr(0, 16) : given);
  HF_ASSIGN_OR_RETURN(const auto revoked, Ask<v1::RevokeTokenResponse>(context, request));
  return PrintToken(context, revoked.token());
}

Outcome Token(const Context& context, const TokenFlags& flags) {
  // A script's unset variable must not give a token to another project.
  if (flags.project && Typed(*flags.project).empty()) return absl::InvalidArgumentError("--project needs a name");
  const bool shapes_token = !flags.role.empty() || flags.expires;
  if (flags.action == "create" && !flags.all) return CreateToken(context, flags);
  if (flags.action == "list" && !shapes_token && flags.subject.empty()) return ListTokens(context, flags);
  if (flags.action == "revoke" && !shapes_token && !flags.project && !flags.all) return RevokeToken(context, flags);
  return absl::InvalidArgumentError(
      "use `token create NAME --role ROLE [--project NAME] [--expires TIME]`, `token list [--project NAME] [--all]` "
      "or `token revoke ID`");
}

struct ProjectFlags {
  std::string action;
  std::string name;
};

void AddProjectFlags(const FlagGroup& group, ProjectFlags& flags) {
  group.Add("ACTION", "", flags.action, "create or list").Required();
  group.Add("NAME", "", flags.name, "To create: lower-case letters, digits, - and _");
}

template <typename Projects>
std::string FormatProjects(const Projects& projects) {
  Rows rows = {{"PROJECT", "CREATED"}};
  for (const v1::Project& project : projects) rows.push_back({project.name(), When(project.create_time())});
  return FormatTable(rows);
}

Outcome Project(const Context& context, const ProjectFlags& flags) {
  if (flags.action == "list" && flags.name.empty()) {
    HF_ASSIGN_OR_RETURN(const auto listed, Ask<v1::ListProjectsResponse>(context, v1::ListProjectsRequest()));
    return PrintResult(context, listed, [&] { return FormatProjects(listed.projects()); });
  }
  if (flags.action != "create") return absl::InvalidArgumentError("use `project create NAME` or `project list`");
  v1::CreateProjectRequest request;
  request.set_name(Typed(flags.name));
  HF_ASSIGN_OR_RETURN(const auto made, Ask<v1::CreateProjectResponse>(context, request));
  return PrintResult(context, made.project(), [&] { return FormatProjects(std::vector{made.project()}); });
}

Outcome WhoAmI(const Context& context) {
  HF_ASSIGN_OR_RETURN(const auto caller, Ask<v1::GetCallerResponse>(context, v1::GetCallerRequest()));
  return PrintToken(context, caller.token());
}

struct LogFlags {
  int limit = 50;
  std::string page_token;
};

void AddLogFlags(const FlagGroup& group, LogFlags& flags) {
  group.Add("--limit,--page-size", "N", flags.limit, "Actions on a page (50)").Within(1, 1000);
  group.Add("--page-token", "TOKEN", flags.page_token, "Go on from an earlier page");
}

Outcome AdminLog(const Context& context, const LogFlags& flags) {
  v1::ListAdminActionsRequest request;
  request.set_page_size(flags.limit);
  request.set_page_token(Typed(flags.page_token));
  HF_ASSIGN_OR_RETURN(const auto page, Ask<v1::ListAdminActionsResponse>(context, request));
  PrintResult(context, page, [&] {
    Rows rows = {{"TIME", "WHO", "TOKEN", "ACTION", "DETAIL"}};
    for (const v1::AdminAction& action : page.actions()) {
      rows.push_back({When(action.time()), action.actor(), action.token_id(), action.action(), action.detail()});
    }
    return FormatTable(rows);
  });
  if (!page.next_page_token().empty() && !context.json) {
    context.err << "there are more: add --page-token " << Printable(page.next_page_token()) << "\n";
  }
  return Exit::kPassed;
}

const Registration kToken({.name = "token",
                           .summary = "Create, list or revoke tokens",
                           .examples = {"token create vision-ci --role submitter --project vision --expires 90d",
                                        "token list", "token revoke 3f9c2a71d04be856"}},
                          AddTokenFlags, Token);

const Registration kProject({.name = "project",
                             .summary = "Create or list projects",
                             .examples = {"project create vision", "project list"}},
                            AddProjectFlags, Project);

const Registration kWhoAmI({.name = "whoami", .summary = "Show the name, role and project of your token"}, WhoAmI);

const Registration kAdminLog({.name = "admin-log", .summary = "List what admins have changed, newest first"},
                             AddLogFlags, AdminLog);

}  // namespace
}  // namespace hexforge
