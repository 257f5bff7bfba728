// Finding SoCs while their names are being typed.
#pragma once

#include "common/qnn/socs/catalogue.h"
#include "hexforge/v1/dashboard_service.pb.h"

namespace hexforge {

// DashboardService says what it promises.
v1::SearchSocsResponse SearchSocs(const SocCatalogue& catalogue, absl::string_view search);

}  // namespace hexforge
