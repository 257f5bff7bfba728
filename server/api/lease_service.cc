#include "hexforge/v1/lease_service.grpc.pb.h"
#include "server/api/gate.h"

namespace hexforge {
namespace {

class LeaseService final : public Service<v1::LeaseService> {
 public:
  using Service::Service;

  Status Announce(ServerContext* context, const v1::AnnounceRequest* request, v1::AnnounceResponse* response) override {
    return gate_.Handle(*context, Open::kToWorkers,
                        [&](const Caller&) { return Give(core_.scheduler.Announce(*request), response); });
  }

  Status ClaimStep(ServerContext* context, const v1::ClaimStepRequest* request,
                   v1::ClaimStepResponse* response) override {
    return gate_.Handle(*context, Open::kToWorkers, [&](const Caller& caller) {
      return Give(core_.scheduler.Claim(caller.token_id, *request, [&] { return gate_.Abandoned(*context); }),
                  response);
    });
  }

  Status RenewLease(ServerContext* context, const v1::RenewLeaseRequest* request, v1::RenewLeaseResponse*) override {
    return gate_.Handle(*context, Open::kToWorkers,
                        [&](const Caller& caller) { return core_.scheduler.Renew(caller.token_id, *request); });
  }

  Status FinishStep(ServerContext* context, const v1::FinishStepRequest* request, v1::FinishStepResponse*) override {
    return gate_.Handle(*context, Open::kToWorkers,
                        [&](const Caller& caller) { return core_.scheduler.Finish(caller.token_id, *request); });
  }
};

const ServiceRegistration<LeaseService> kRegistration;

}  // namespace
}  // namespace hexforge
