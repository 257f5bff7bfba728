#include "client/connection/config.h"

#include <toml++/toml.h>

#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "common/os/environment.h"
#include "common/os/installation.h"
#include "common/os/status.h"
#include "common/text/encoding.h"
#include "common/text/printable.h"
#include "common/tls/pem.h"

namespace hexforge {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxFileBytes = 1 << 20;

struct Setting {
  const char* key;
  const char* variable;
};

constexpr std::array<Setting, 9> kSettings = {{{"address", "HEXFORGE_SERVER"},
                                               {"http_address", ""},
                                               {"token", "HEXFORGE_TOKEN"},
                                               {"token_file", "HEXFORGE_TOKEN_FILE"},
                                               {"tls", "HEXFORGE_TLS"},
                                               {"ca_file", "HEXFORGE_CA_FILE"},
                                               {"cert_file", "HEXFORGE_CERT_FILE"},
                                               {"key_file", "HEXFORGE_KEY_FILE"},
                                               {"server_name", "HEXFORGE_SERVER_NAME"}}};

// By key.
using Values = std::map<std::string, std::string>;

bool IsVisibleAscii(absl::string_view text) { return std::all_of(text.begin(), text.end(), absl::ascii_isgraph); }

absl::StatusOr<toml::table> ParseToml(const std::string& text) {
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    // The parser's own words may quote the token.
    return absl::InvalidArgumentError(absl::StrCat(
        "line ", error.source().begin.line, " is not valid TOML: give each key once, as key = \"value\", in UTF-8"));
  }
}

absl::StatusOr<Values> ParseValues(const std::string& text, const fs::path& folder) {
  HF_ASSIGN_OR_RETURN(const toml::table table, ParseToml(text));
  Values values;
  for (const Setting& setting : kSettings) {
    const std::string key = setting.key;
    if (!table.contains(key)) continue;
    if (const toml::value<bool>* flag = table[key].as_boolean(); flag != nullptr && key == "tls") {
      values[key] = flag->get() ? "true" : "false";
      continue;
    }
    const toml::value<std::string>* value = table[key].as_string();
    if (value == nullptr) {
      return absl::InvalidArgumentError(
          absl::StrCat("`", key, "` must be ", key == "tls" ? "true or false" : "a string in quotes"));
    }
    const std::string word(absl::StripAsciiWhitespace(value->get()));
    if (!word.empty()) values[key] = key.ends_with("_file") ? (folder / word).string() : word;
  }
  return values;
}

absl::StatusOr<Values> ReadValues(const fs::path& file) {
  HF_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(file, kMaxFileBytes));
  std::error_code error;
  return Annotate(ParseValues(text, fs::absolute(file, error).parent_path()), file.string());
}

absl::Status SetAddress(const std::string& given, ClientConfig& config) {
  absl::string_view address = given;
  const bool secure = absl::ConsumePrefix(&address, "https://") || absl::ConsumePrefix(&address, "grpcs://");
  if (secure || absl::ConsumePrefix(&address, "http://") || absl::ConsumePrefix(&address, "grpc://")) {
    absl::ConsumeSuffix(&address, "/");
  }
  const size_t colon = address.rfind(':');
  int port = 0;
  if (colon == absl::string_view::npos || colon == 0 || !IsVisibleAscii(address) || absl::StrContains(address, '/') ||
      !absl::SimpleAtoi(address.substr(colon + 1), &port) || port < 1 || port > 65535) {
    return absl::InvalidArgumentError(
        absl::StrCat("the server's address, '", Printable(given, 100), "', is not HOST:PORT, such as localhost:50551"));
  }
  config.address = std::string(address);
  config.tls.enabled = secure;
  return absl::OkStatus();
}

absl::Status SetToken(Values& values, ClientConfig& config) {
  config.token = values["token"];
  if (config.token.empty()) {
    config.token_file = values["token_file"];
    HF_ASSIGN_OR_RETURN(const std::string text, ReadTextFile(config.token_file, kMaxFileBytes));
    config.token = std::string(absl::StripAsciiWhitespace(text));
    if (config.token.empty()) return absl::InvalidArgumentError(absl::StrCat(values["token_file"], " has no token"));
  }
  if (IsVisibleAscii(config.token) && config.token.size() <= 4096) return absl::OkStatus();
  return absl::InvalidArgumentError("the token must be at most 4096 ASCII characters, with no space: copy it again");
}

absl::Status SetTls(Values& values, ClientTls& tls) {
  bool asked = false;
  if (!values["tls"].empty() && !absl::SimpleAtob(values["tls"], &asked)) {
    return absl::InvalidArgumentError("`tls`, or HEXFORGE_TLS, must be true or false");
  }
  tls.ca_file = values["ca_file"];
  tls.cert_file = values["cert_file"];
  tls.key_file = values["key_file"];
  tls.server_name = values["server_name"];
  if (tls.cert_file.empty() != tls.key_file.empty()) {
    return absl::InvalidArgumentError("a client certificate needs both `cert_file` and `key_file`");
  }
  if (!IsVisibleAscii(tls.server_name)) return absl::InvalidArgumentError("`server_name` is not a host's name");
  tls.enabled = tls.enabled || asked || !tls.ca_file.empty() || !tls.cert_file.empty() || !tls.server_name.empty();
  return absl::OkStatus();
}

bool HasToken(const Values& values) { return values.contains("token") || values.contains("token_file"); }

absl::StatusOr<ClientConfig> Interpret(Values values, const fs::path& file) {
  if (!values.contains("address")) return absl::InvalidArgumentError(absl::StrCat(file.string(), " has no `address`"));
  if (!HasToken(values)) return absl::InvalidArgumentError(absl::StrCat(file.string(), " has no `token`"));
  ClientConfig config{.http_address = values["http_address"]};
  HF_RETURN_IF_ERROR(SetAddress(values["address"], config));
  HF_RETURN_IF_ERROR(SetToken(values, config));
  HF_RETURN_IF_ERROR(SetTls(values, config.tls));
  // A pipe can be read only once.
  if (std::error_code error; fs::is_regular_file(file, error)) config.file = fs::absolute(file, error);
  return config;
}

// As people spell one address in several ways.
std::string Canonical(const std::string& address) {
  return absl::StrReplaceAll("/" + absl::AsciiStrToLower(address), {{"/localhost:", "/127.0.0.1:"}});
}

// A file's secrets are for the file's server. If the environment names that too, the file's spelling is dialled, with
// TLS if either asks for it.
absl::Status KeepToSavedServer(const Values& saved, const fs::path& file, Values& values) {
  if (!values.contains("address") || !saved.contains("address")) return absl::OkStatus();
  ClientConfig asked;
  ClientConfig own;
  HF_RETURN_IF_ERROR(SetAddress(values["address"], asked));
  HF_RETURN_IF_ERROR(Annotate(SetAddress(saved.at("address"), own), file.string()));
  if (Canonical(asked.address) != Canonical(own.address)) {
    return absl::InvalidArgumentError(absl::StrCat("HEXFORGE_SERVER is ", asked.address, ", but ", file.string(),
                                                   " is for ", own.address,
                                                   ", and its token goes nowhere else: set HEXFORGE_TOKEN too"));
  }
  values["address"] = (asked.tls.enabled || own.tls.enabled ? "grpcs://" : "") + own.address;
  return absl::OkStatus();
}

absl::StatusOr<ClientConfig> Gather(const fs::path& file) {
  Values values;
  for (const Setting& setting : kSettings) {
    if (std::string value = Variable(setting.variable); !value.empty()) values[setting.key] = std::move(value);
  }
  if (values.contains("address") && HasToken(values)) return Interpret(std::move(values), {});

  const fs::path named = file.empty() ? fs::path(Variable("HEXFORGE_CONFIG")) : file;
  const fs::path path = named.empty() ? DefaultDataFolder() / "client.toml" : named;
  if (std::error_code error; !fs::exists(path, error) && !error) {
    const char* cure = values.contains("address") ? "HEXFORGE_SERVER needs HEXFORGE_TOKEN too"
                       : HasToken(values)         ? "HEXFORGE_TOKEN needs HEXFORGE_SERVER too"
                                                  : "run hexforge up, or set HEXFORGE_SERVER and HEXFORGE_TOKEN";
    return absl::InvalidArgumentError(
        absl::StrCat("no server configured: ", cure, " (there is no ", path.string(), ")"));
  }
  HF_ASSIGN_OR_RETURN(Values from_file, ReadValues(path));
  HF_RETURN_IF_ERROR(KeepToSavedServer(from_file, path, values));
  if (HasToken(values)) from_file.erase("token");
  values.merge(from_file);
  return Interpret(std::move(values), path);
}

}  // namespace

absl::StatusOr<ClientConfig> LoadClientConfig(const fs::path& file) {
  HF_ASSIGN_OR_RETURN(ClientConfig config, Gather(file));
  HF_RETURN_IF_ERROR(ReadClientKeys(config.tls).status());
  return config;
}

absl::StatusOr<ClientConfig> ReadClientConfig(const fs::path& file) {
  HF_ASSIGN_OR_RETURN(Values values, ReadValues(file));
  return Interpret(std::move(values), file);
}

absl::StatusOr<ClientKeys> ReadClientKeys(const ClientTls& tls) {
  ClientKeys keys;
  if (!tls.ca_file.empty()) {
    HF_ASSIGN_OR_RETURN(keys.ca, ReadCertificates(tls.ca_file));
  }
  if (!tls.cert_file.empty()) {
    HF_ASSIGN_OR_RETURN(CertifiedKey certified, ReadCertifiedKey(tls.cert_file, tls.key_file));
    keys.cert = std::move(certified.chain);
    keys.key = std::move(certified.key);
  }
  return keys;
}

}  // namespace hexforge
