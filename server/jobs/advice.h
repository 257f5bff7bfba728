// Fitting a failure's advice to the job, so that it names no setting that is in use or would be refused.
#pragma once

#include "common/qnn/socs/catalogue.h"
#include "server/store/records.pb.h"

namespace hexforge {

// For each target and trial that has failed. A step's own diagnosis is general, as other jobs may share the step.
void TailorAdvice(const SocCatalogue& catalogue, records::Job& job);

}  // namespace hexforge
