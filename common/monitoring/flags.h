// The flags that the server, the worker and the farm share. For a main.cc, which links CLI11.
#pragma once

#include <CLI/CLI.hpp>

#include "common/monitoring/probes.h"
#include "common/os/log.h"

namespace hexforge {

// Takes effect as it is parsed.
inline void AddLogFormatFlag(CLI::App& app) {
  const auto apply = [](const std::string& format) {
    if (format == "json") LogAsJson();
  };
  app.add_option_function<std::string>("--log-format", apply, "How it writes its own log (default: text)")
      ->transform(CLI::IsMember({"text", "json"}, CLI::ignore_case))
      ->envname("HEXFORGE_LOG_FORMAT");
}

inline void AddProbeFlags(CLI::App& app, ProbeAddress& address) {
  app.add_option("--metrics-port", address.port, "Serve /metrics, /healthz and /readyz here; 0 picks a port")
      ->check(CLI::Range(0, 65535).description(""))
      ->type_name("N");
  app.add_option("--metrics-host", address.host, "The address for --metrics-port (default: 127.0.0.1)")
      ->type_name("ADDRESS");
}

}  // namespace hexforge
