#include "common/os/status.h"
#include "common/qnn/diagnosis/diagnose.h"
#include "common/text/enum_words.h"
#include "common/text/units.h"
#include "hexforge/v1/dashboard_service.grpc.pb.h"
#include "server/access/sessions.h"
#include "server/access/tokens.h"
#include "server/api/gate.h"
#include "server/overview/log_marks.h"
#include "server/overview/overview.h"
#include "server/overview/soc_search.h"

namespace hexforge {
namespace {

class DashboardService final : public Service<v1::DashboardService> {
 public:
  using Service::Service;

  Status GetViewer(ServerContext* context, const v1::GetViewerRequest*, v1::GetViewerResponse* response) override {
    return gate_.Handle(*context, Open::kToViewers, [&](const Caller& caller) {
      response->set_name(caller.name);
      response->set_role(Word(caller.role));
      response->set_project(caller.project);
      return absl::OkStatus();
    });
  }

  Status CreateSignInLink(ServerContext* context, const v1::CreateSignInLinkRequest*,
                          v1::CreateSignInLinkResponse* response) override {
    return gate_.Handle(*context, Open::kToViewers, [&](const Caller&) {
      // The gate has seen that it is "Bearer <token>".
      const std::string token = BearerToken(Header(*context, "authorization")).value_or("");
      HF_ASSIGN_OR_RETURN(const Session link, OpenSession(*core_.database, SessionKind::kLink, token));
      response->set_path("/sign-in?code=" + link.secret);
      *response->mutable_expire_time() = ToProto(link.expires);
      return absl::OkStatus();
    });
  }

  Status GetOverview(ServerContext* context, const v1::GetOverviewRequest* request,
                     v1::GetOverviewResponse* response) override {
    return gate_.Handle(*context, Open::kToViewers, [&](const Caller& caller) {
      return Give(hexforge::GetOverview(*core_.database, caller, *request), response);
    });
  }

  Status SearchSocs(ServerContext* context, const v1::SearchSocsRequest* request,
                    v1::SearchSocsResponse* response) override {
    return gate_.Handle(*context, Open::kToViewers, [&](const Caller&) {
      *response = hexforge::SearchSocs(core_.socs, request->search());
      return absl::OkStatus();
    });
  }

  Status DiagnoseLog(ServerContext* context, const v1::DiagnoseLogRequest* request,
                     v1::DiagnoseLogResponse* response) override {
    return gate_.Handle(*context, Open::kToViewers, [&](const Caller&) {
      *response->mutable_diagnosis() = Diagnose(request->log());
      return absl::OkStatus();
    });
  }

  Status MarkLogs(ServerContext* context, const v1::MarkLogsRequest* request, v1::MarkLogsResponse* response) override {
    return gate_.Handle(*context, Open::kToViewers, [&](const Caller& caller) {
      return Give(hexforge::MarkLogs(*core_.database, caller.project, request->id()), response);
    });
  }
};

const ServiceRegistration<DashboardService> kRegistration;

}  // namespace
}  // namespace hexforge
