#include "server/first_tokens.h"

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "client/connection/config.h"
#include "common/os/environment.h"
#include "common/os/file.h"
#include "common/os/log.h"
#include "common/os/status.h"
#include "common/text/encoding.h"
#include "common/text/enum_words.h"
#include "server/access/admin_log.h"
#include "server/access/tokens.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

// Empty if the operator gave none.
absl::StatusOr<std::string> GivenSecret(const AccessOptions& options, v1::Role role) {
  const fs::path& file = role == v1::ROLE_ADMIN ? options.admin_token_file : options.worker_token_file;
  const char* variable = role == v1::ROLE_ADMIN ? "HEXFORGE_ADMIN_TOKEN" : "HEXFORGE_WORKER_TOKEN";
  HF_ASSIGN_OR_RETURN(const std::string text, file.empty() ? Variable(variable) : ReadTextFile(file, 1 << 20));
  if (file.empty() && text.empty()) return "";
  const absl::string_view secret = absl::StripAsciiWhitespace(text);
  if (secret.size() < 32 || secret.size() > 4096 || !absl::c_all_of(secret, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError(
        absl::StrCat(file.empty() ? variable : file.string(),
                     " must hold a token of 32 to 4096 ASCII characters with no space, such as `openssl rand -hex 32` "
                     "prints"));
  }
  return std::string(secret);
}

absl::Status Store(Database& database, const std::string& secret, v1::Role role, absl::string_view source) {
  return database.WriteFor([&](Transaction& tx) {
    if (StoreToken(tx, secret, {kDefaultProject, role, Word(role)})) {
      LogAdminAction(tx, {.name = "server"}, "token.create",
                     absl::StrCat(TokenId(secret), ": the first ", Word(role), " token, ", source));
    }
  });
}

std::string TlsLines(const TlsFiles& tls, bool self_signed) {
  if (!tls.enabled()) return "";
  if (!self_signed) return "tls = true\n";
  std::error_code error;
  return absl::StrFormat("tls = true\nca_file = \"%s\"\n",
                         absl::StrReplaceAll(fs::absolute(tls.cert, error).string(), {{"\\", "\\\\"}, {"\"", "\\\""}}));
}

}  // namespace

absl::Status StoreGivenTokens(Database& database, const AccessOptions& options) {
  HF_ASSIGN_OR_RETURN(const std::string admin, GivenSecret(options, v1::ROLE_ADMIN));
  HF_ASSIGN_OR_RETURN(const std::string worker, GivenSecret(options, v1::ROLE_WORKER));
  if (!admin.empty() && admin == worker) {
    return absl::InvalidArgumentError("the admin's token and the workers' token must differ");
  }
  for (const auto& [role, secret] : {std::pair{v1::ROLE_ADMIN, admin}, std::pair{v1::ROLE_WORKER, worker}}) {
    if (secret.empty()) continue;
    HF_RETURN_IF_ERROR(Store(database, secret, role, "given by the operator"));
    const absl::StatusOr<Caller> known = Authenticate(database, secret);
    if (absl::IsUnauthenticated(known.status())) {
      LogWarning("the ", Word(role), " token that was given has ended, and admits nobody: give another");
      continue;
    }
    HF_RETURN_IF_ERROR(known.status());
    if (known->role != role) {
      return absl::InvalidArgumentError(absl::StrCat("the ", Word(role), " token that was given has the role '",
                                                     Word(known->role), "' already: give another"));
    }
  }
  return absl::OkStatus();
}

absl::Status WriteClientConfigs(Database& database, const AccessOptions& options, const Welcome& welcome) {
  const std::string tls = TlsLines(options.tls, welcome.self_signed);
  // The admin's file comes last: it tells whoever waits for it that the server is ready.
  for (const v1::Role role : {v1::ROLE_WORKER, v1::ROLE_ADMIN}) {
    const bool is_admin = role == v1::ROLE_ADMIN;
    // A file that was given is not read again: it may be a pipe.
    if (!(is_admin ? options.admin_token_file : options.worker_token_file).empty()) continue;
    HF_ASSIGN_OR_RETURN(std::string secret, GivenSecret(options, role));
    if (!secret.empty()) continue;
    const fs::path& file = is_admin ? welcome.admin_config : welcome.worker_config;
    // The file is the only place that has the token itself, so one that is still good is kept.
    secret = ReadClientConfig(file).value_or(ClientConfig()).token;
    if (const absl::StatusOr<Caller> known = Authenticate(database, secret); !known.ok() || known->role != role) {
      secret = NewSecret();
      HF_RETURN_IF_ERROR(Store(database, secret, role, "written to " + file.filename().string()));
    }
    HF_RETURN_IF_ERROR(
        WriteFileAtomically(file,
                            absl::StrFormat("address = \"%s\"\ntoken = \"%s\"\nhttp_address = \"%s\"\n%s",
                                            welcome.address, secret, welcome.http_address, tls),
                            0600));
  }
  return absl::OkStatus();
}

}  // namespace hexforge
