#include "hexforge/v1/fleet_service.grpc.pb.h"
#include "server/access/admin_log.h"
#include "server/api/gate.h"
#include "server/core/reach.h"
#include "server/scheduler/devices.h"
#include "server/scheduler/inventory.h"

namespace hexforge {
namespace {

class FleetService final : public Service<v1::FleetService> {
 public:
  using Service::Service;

  Status ListDevices(ServerContext* context, const v1::ListDevicesRequest*,
                     v1::ListDevicesResponse* response) override {
    // `hexforge-farm doctor` asks with a farm's token.
    return gate_.Handle(*context, Open::kToAll, [&](const Caller& caller) {
      return core_.database->ReadFor([&](Transaction& tx) {
        *response = hexforge::ListDevices(tx);
        for (v1::Device& device : *response->mutable_devices()) HideOtherProjects(tx, caller, device);
      });
    });
  }

  Status UpdateDevice(ServerContext* context, const v1::UpdateDeviceRequest* request,
                      v1::UpdateDeviceResponse* response) override {
    return gate_.Handle(*context, Open::kToAdmins, [&](const Caller& caller) {
      const auto update = [&](Transaction& tx) {
        LogAdminAction(tx, caller, "device.update", request->ShortDebugString());
        return hexforge::UpdateDevice(tx, core_.socs, *request);
      };
      return Give(core_.database->WriteFor(update), response);
    });
  }

  Status ListKits(ServerContext* context, const v1::ListKitsRequest*, v1::ListKitsResponse* response) override {
    return Show(*context, Open::kToViewers, hexforge::ListKits, response);
  }

  Status ListPools(ServerContext* context, const v1::ListPoolsRequest*, v1::ListPoolsResponse* response) override {
    return Show(*context, Open::kToViewers, hexforge::ListPools, response);
  }

  Status ListToolchains(ServerContext* context, const v1::ListToolchainsRequest*,
                        v1::ListToolchainsResponse* response) override {
    return Show(*context, Open::kToViewers, hexforge::ListToolchains, response);
  }

  Status SetDefaultToolchain(ServerContext* context, const v1::SetDefaultToolchainRequest* request,
                             v1::SetDefaultToolchainResponse* response) override {
    return gate_.Handle(*context, Open::kToAdmins, [&](const Caller& caller) {
      const auto set = [&](Transaction& tx) {
        LogAdminAction(tx, caller, "toolchain.set_default", request->name());
        return hexforge::SetDefaultToolchain(tx, request->name());
      };
      return Give(core_.database->WriteFor(set), response);
    });
  }

  Status ListSocs(ServerContext* context, const v1::ListSocsRequest*, v1::ListSocsResponse* response) override {
    return gate_.Handle(*context, Open::kToAll, [&](const Caller&) {
      *response->mutable_socs() = core_.socs.list().socs();
      return absl::OkStatus();
    });
  }
};

const ServiceRegistration<FleetService> kRegistration;

}  // namespace
}  // namespace hexforge
