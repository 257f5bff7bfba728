#include "server/api/gate.h"

#include <grpc/grpc_security_constants.h>

#include "common/os/log.h"
#include "common/os/status.h"
#include "common/text/enum_words.h"
#include "common/text/printable.h"
#include "server/access/tokens.h"

namespace hexforge {
namespace {

bool Admits(Open open, v1::Role role) {
  if (role == v1::ROLE_ADMIN) return true;
  switch (open) {
    case Open::kToViewers:
      return role == v1::ROLE_VIEWER || role == v1::ROLE_SUBMITTER;
    case Open::kToSubmitters:
      return role == v1::ROLE_SUBMITTER;
    case Open::kToWorkers:
      return role == v1::ROLE_WORKER;
    case Open::kToUploaders:
      return role == v1::ROLE_SUBMITTER || role == v1::ROLE_WORKER;
    case Open::kToAll:
      return true;
    case Open::kToAdmins:
      break;
  }
  return false;
}

// The handshake has refused any certificate that the client CA did not sign.
bool HasCertificate(const grpc::ServerContext& context) {
  const std::shared_ptr<const grpc::AuthContext> peer = context.auth_context();
  return peer != nullptr && !peer->FindPropertyValues(GRPC_X509_PEM_CERT_PROPERTY_NAME).empty();
}

}  // namespace

Gate::Gate(Database& database, const AccessOptions& options)
    : database_(database),
      workers_need_certificates_(!options.tls.client_ca.empty()),
      calls_(database, options.max_streams) {}

bool Gate::Abandoned(const grpc::ServerContext& context) const {
  return closing_ || context.IsCancelled() || !calls_.Verdict(&context).ok();
}

grpc::Status Gate::Run(const grpc::ServerContext& context, Open open, bool is_stream, Body body) {
  const absl::StatusOr<Caller> caller = Admit(context, open, is_stream);
  absl::Status status = caller.status();
  if (caller.ok()) {
    status = body(*caller);
    const absl::Status verdict = calls_.Remove(&context);
    // A change that was made in time is still reported as made.
    if (!verdict.ok() && (is_stream || !status.ok())) status = verdict;
  }
  if (absl::IsInternal(status)) LogError(status.message());
  // It travels in a header, which clients limit to 8 KiB.
  return {static_cast<grpc::StatusCode>(status.code()), Printable(status.message(), 2000)};
}

absl::StatusOr<Caller> Gate::Admit(const grpc::ServerContext& context, Open open, bool is_stream) {
  const std::optional<std::string> secret = BearerToken(Header(context, "authorization"));
  if (!secret) {
    return absl::UnauthenticatedError("the call has no token: send the header 'authorization: Bearer <token>'");
  }
  HF_ASSIGN_OR_RETURN(Caller caller, Authenticate(database_, *secret));
  if (!Admits(open, caller.role)) {
    return absl::PermissionDeniedError(
        absl::StrCat("a token with the role '", Word(caller.role), "' may not make this call"));
  }
  if (workers_need_certificates_ && (caller.role == v1::ROLE_WORKER || open == Open::kToWorkers) &&
      !HasCertificate(context)) {
    return absl::UnauthenticatedError(
        "this server wants a client certificate of workers and farms: set cert_file and key_file in the client's file");
  }
  HF_RETURN_IF_ERROR(calls_.Add(&context, {caller, *secret, is_stream, [&context] { context.TryCancel(); }}));
  return caller;
}

std::string Header(const grpc::ServerContext& context, const char* name) {
  const auto header = context.client_metadata().find(name);
  return header == context.client_metadata().end() ? "" : std::string(header->second.data(), header->second.size());
}

std::map<std::string, std::unique_ptr<grpc::Service> (*)(Core&, Gate&)>& RegisteredServices() {
  static auto& services = *new std::map<std::string, std::unique_ptr<grpc::Service> (*)(Core&, Gate&)>;
  return services;
}

}  // namespace hexforge
