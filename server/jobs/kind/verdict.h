// Whether a binary's outputs are right, and if not, why.
#pragma once

#include <string>

#include "hexforge/v1/job.pb.h"

namespace hexforge {

// Holds the target's validation against the spec's gates, or the defaults for fp16 or a quantized binary. Sets the
// target's diagnosis unless it passes.
void Judge(const v1::ValidationSpec& spec, bool fp16, v1::Target& target);

// For a failure of the stage that runs a twin. `twin` is as in Validation.
void BlameTwin(const std::string& twin, v1::Diagnosis& diagnosis);

// An embedding has a largest value too, but no class. Only a user who sets a gate on agreement, for a model that has
// no classifier's scores, says otherwise.
void KeepTopClassesOfClassifiers(const v1::ValidationSpec& spec, v1::Validation& validation);

}  // namespace hexforge
