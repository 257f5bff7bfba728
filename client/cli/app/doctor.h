// Whether an app's libraries, manifest and binaries fit each other.
#pragma once

#include <string>
#include <vector>

#include "client/cli/app/apk.h"
#include "common/qnn/socs/catalogue.h"

namespace hexforge {

// Without `socs`, it is held to those that its binaries are for.
v1::AppReport ExamineApp(const App& app, std::vector<v1::Soc> socs, const SocCatalogue& catalogue);

}  // namespace hexforge
