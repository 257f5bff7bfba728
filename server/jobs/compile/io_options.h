// The options that give a binary an app's inputs and outputs.
#pragma once

#include <string>
#include <vector>

#include "server/store/records.pb.h"

namespace hexforge {

// As Compiler.options names them.
std::vector<std::string> IoOptionsUsed(const v1::CompileOptions& options);

// What is wrong with them, as far as the models' inputs tell. `options` have their precision and backend.
std::vector<v1::Diagnosis> CheckIoOptions(const records::Job& job, const v1::CompileOptions& options);

}  // namespace hexforge
