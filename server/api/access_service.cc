#include "hexforge/v1/access_service.grpc.pb.h"
#include "server/access/admin_log.h"
#include "server/access/projects.h"
#include "server/access/tokens.h"
#include "server/api/gate.h"

namespace hexforge {
namespace {

class AccessService final : public Service<v1::AccessService> {
 public:
  using Service::Service;

  Status GetCaller(ServerContext* context, const v1::GetCallerRequest*, v1::GetCallerResponse* response) override {
    return gate_.Handle(*context, Open::kToAll, [&](const Caller& caller) {
      const auto find = [&](Transaction& tx) { return FindToken(tx, caller.token_id); };
      return Give(core_.database->ReadFor(find), response->mutable_token());
    });
  }

  Status CreateToken(ServerContext* context, const v1::CreateTokenRequest* request,
                     v1::CreateTokenResponse* response) override {
    return Change(*context, hexforge::CreateToken, *request, response);
  }

  Status ListTokens(ServerContext* context, const v1::ListTokensRequest* request,
                    v1::ListTokensResponse* response) override {
    return Show(
        *context, Open::kToAdmins, [&](Transaction& tx) { return hexforge::ListTokens(tx, *request); }, response);
  }

  Status RevokeToken(ServerContext* context, const v1::RevokeTokenRequest* request,
                     v1::RevokeTokenResponse* response) override {
    return Change(*context, hexforge::RevokeToken, request->id(), response->mutable_token());
  }

  Status CreateProject(ServerContext* context, const v1::CreateProjectRequest* request,
                       v1::CreateProjectResponse* response) override {
    return Change(*context, hexforge::CreateProject, request->name(), response->mutable_project());
  }

  Status ListProjects(ServerContext* context, const v1::ListProjectsRequest*,
                      v1::ListProjectsResponse* response) override {
    return Show(*context, Open::kToAdmins, hexforge::ListProjects, response);
  }

  Status ListAdminActions(ServerContext* context, const v1::ListAdminActionsRequest* request,
                          v1::ListAdminActionsResponse* response) override {
    return Show(
        *context, Open::kToAdmins, [&](Transaction& tx) { return hexforge::ListAdminActions(tx, *request); }, response);
  }

 private:
  template <typename Request, typename Response>
  Status Change(const ServerContext& context,
                absl::StatusOr<Response> (*change)(Transaction&, const Caller&, const Request&), const Request& request,
                Response* response) {
    return gate_.Handle(context, Open::kToAdmins, [&](const Caller& admin) {
      return Give(core_.database->WriteFor([&](Transaction& tx) { return change(tx, admin, request); }), response);
    });
  }
};

const ServiceRegistration<AccessService> kRegistration;

}  // namespace
}  // namespace hexforge
