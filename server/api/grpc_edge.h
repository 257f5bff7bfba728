// The gRPC services. Each handler checks the caller, calls one method of the core, and maps its status.
#pragma once

#include <grpcpp/server.h>

#include <memory>
#include <string>
#include <vector>

#include "server/access/tls.h"
#include "server/api/gate.h"

namespace hexforge {

class GrpcEdge {
 public:
  GrpcEdge(Core& core, const AccessOptions& access);
  ~GrpcEdge();

  // Serves, with standard health and reflection, for as long as the edge lives. Gives the port: 0 picks a free one.
  absl::StatusOr<int> Listen(const std::string& host, int port, const TlsKeys& keys);
  // Once it listens. Its calls pass the same gate as those from the network, and have no client certificate.
  std::shared_ptr<grpc::Channel> InProcessChannel();

 private:
  Gate gate_;
  std::vector<std::unique_ptr<grpc::Service>> services_;
  std::unique_ptr<grpc::Server> server_;
};

// "host:port", with brackets around an IPv6 address.
std::string JoinHostPort(const std::string& host, int port);

}  // namespace hexforge
