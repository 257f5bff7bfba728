#include "server/server.h"

#include <thread>

#include "common/os/installation.h"
#include "common/os/log.h"
#include "common/os/status.h"
#include "common/os/stop.h"
#include "server/api/grpc_edge.h"
#include "server/events/events.h"
#include "server/first_tokens.h"
#include "server/http/edge.h"
#include "server/overview/state_metrics.h"
#include "server/regression/driver.h"

namespace hexforge {
namespace {

constexpr absl::Duration kSweepInterval = absl::Milliseconds(200);

absl::StatusOr<std::unique_ptr<HttpEdge>> StartHttp(Core& core, GrpcEdge& grpc, const ServerOptions& options,
                                                    const CertifiedKey& keys) {
  const int64_t budget = options.core.blobs.budget_bytes;
  return HttpEdge::Start(
      *core.database, grpc,
      {.host = options.host,
       .port = options.http_port,
       .certificate = keys.chain,
       .key = keys.key,
       .host_names = options.http_hosts,
       .spool_folder = options.data,
       .max_file_bytes = options.core.blobs.max_file_bytes,
       .blob_budget_bytes = budget,
       .render_metrics = [&core, budget] { return RenderServerMetrics(*core.database, core.socs, budget); }});
}

}  // namespace

absl::Status RunServer(const ServerOptions& options, std::stop_token stop) {
  HF_ASSIGN_OR_RETURN(const TlsKeys keys, LoadTlsKeys(options.access, options.host));
  HF_ASSIGN_OR_RETURN(SocCatalogue socs, SocCatalogue::Load(options.soc_file));
  HF_ASSIGN_OR_RETURN(const Fd lock, LockDataFolder(options.data));
  HF_ASSIGN_OR_RETURN(Stores stores, OpenStores(options.data, options.stores));
  HF_RETURN_IF_ERROR(CheckMark(stores, /*claim=*/!options.stores.embedded()));
  HF_RETURN_IF_ERROR(stores.blobs->TryFreeing());
  Core core(std::move(stores.database), std::move(stores.blobs), std::move(socs), options.core);
  StartCounting();
  HF_RETURN_IF_ERROR(core.Sweep());
  // A crash may have come between an upload and the jobs that waited for it.
  HF_RETURN_IF_ERROR(core.jobs.ResumeAfterUpload());
  HF_RETURN_IF_ERROR(StoreGivenTokens(*core.database, options.access));

  GrpcEdge grpc(core, options.access);
  HF_ASSIGN_OR_RETURN(const int port, grpc.Listen(options.host, options.port, keys));
  HF_ASSIGN_OR_RETURN(const auto http, StartHttp(core, grpc, options, keys.own));
  const std::string host = options.host == "0.0.0.0" || options.host == "::" ? HostName() : options.host;
  const Welcome welcome{
      .address = JoinHostPort(host, port),
      .http_address = JoinHostPort(host, http->port()),
      .self_signed = keys.own.self_signed,
      .admin_config = options.client_config.empty() ? options.data / "client.toml" : options.client_config,
      .worker_config = options.data / "worker.toml"};
  HF_RETURN_IF_ERROR(WriteClientConfigs(*core.database, options.access, welcome));
  LogInfo("listening on ", welcome.address, ", with its data in ", options.data.string());

  const std::jthread batches([&] { BatchDriver(*core.database, core.jobs, core.socs).Run(stop); });
  const std::jthread retention(KeepApplyingRetention, std::ref(*core.database), options.retention);
  for (absl::Status last; SleepUnlessStopped(stop, kSweepInterval);) {
    const absl::Status swept = core.Sweep();
    if (!swept.ok() && swept != last) LogError(swept.message());
    last = swept;
  }
  return absl::OkStatus();
}

}  // namespace hexforge
