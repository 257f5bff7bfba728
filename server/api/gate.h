// What every gRPC handler goes through. A new service is a new file in this folder, which ends like this:
//
//   const ServiceRegistration<JobService> kRegistration;
#pragma once

#include <grpcpp/impl/codegen/service_type.h>
#include <grpcpp/server_context.h>

#include <atomic>
#include <map>
#include <memory>
#include <string>

#include "server/access/open_calls.h"
#include "server/access/options.h"
#include "server/core/core.h"

namespace hexforge {

// Who may call an RPC, besides an admin.
enum class Open {
  // And submitters.
  kToViewers,
  kToSubmitters,
  kToWorkers,
  kToAdmins,
  // Submitters and workers.
  kToUploaders,
  kToAll,
};

// Thread-safe.
class Gate {
 public:
  using Body = absl::FunctionRef<absl::Status(const Caller&)>;

  Gate(Database& database, const AccessOptions& options);

  // Runs `body` if the caller's token admits it. The body must keep to the caller's project.
  grpc::Status Handle(const grpc::ServerContext& context, Open open, Body body) {
    return Run(context, open, false, body);
  }
  // The same for an RPC that streams, which counts towards the limit on open streams.
  grpc::Status Stream(const grpc::ServerContext& context, Open open, Body body) {
    return Run(context, open, true, body);
  }

  // Whether a call that waits or streams should give up: its caller has gone, its token has ended, or the server stops.
  bool Abandoned(const grpc::ServerContext& context) const;
  void Close() { closing_ = true; }

 private:
  grpc::Status Run(const grpc::ServerContext& context, Open open, bool is_stream, Body body);
  absl::StatusOr<Caller> Admit(const grpc::ServerContext& context, Open open, bool is_stream);

  Database& database_;
  const bool workers_need_certificates_;
  OpenCalls calls_;
  std::atomic<bool> closing_ = false;
};

// Empty if the call has none.
std::string Header(const grpc::ServerContext& context, const char* name);

template <typename Message>
absl::Status Give(absl::StatusOr<Message> result, Message* response) {
  if (!result.ok()) return result.status();
  *response = *std::move(result);
  return absl::OkStatus();
}

template <typename Generated>
class Service : public Generated::Service {
 public:
  Service(Core& core, Gate& gate) : core_(core), gate_(gate) {}

  static std::string FullName() { return Generated::service_full_name(); }

 protected:
  using ServerContext = grpc::ServerContext;
  using Status = grpc::Status;

  // Answers with what `read` makes of a transaction.
  template <typename Read, typename Response>
  Status Show(const ServerContext& context, Open open, Read read, Response* response) {
    return gate_.Handle(context, open, [&](const Caller&) { return Give(core_.database->ReadFor(read), response); });
  }

  Core& core_;
  Gate& gate_;
};

// By full name.
std::map<std::string, std::unique_ptr<grpc::Service> (*)(Core&, Gate&)>& RegisteredServices();

// Making one, at namespace scope, registers a service.
template <typename Implementation>
struct ServiceRegistration {
  ServiceRegistration() {
    RegisteredServices()[Implementation::FullName()] = [](Core& core, Gate& gate) -> std::unique_ptr<grpc::Service> {
      return std::make_unique<Implementation>(core, gate);
    };
  }
};

}  // namespace hexforge
