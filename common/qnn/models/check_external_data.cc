#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "common/ids/ids.h"
#include "common/qnn/models/checks.h"
#include "common/qnn/models/problem.h"

namespace hexforge {

std::vector<v1::Diagnosis> CheckExternalData(const v1::ModelInfo& model, const v1::Graph& graph) {
  absl::flat_hash_map<std::string, int64_t> given;
  for (const v1::File& file : graph.external_data()) given[file.name()] = file.size_bytes();
  std::vector<std::string> missing, cut_off;
  std::string first_cut;
  for (const std::string& name : model.external_data()) {
    const auto size = given.find(name);
    const auto needed = model.external_data_bytes().find(name);
    if (size == given.end()) {
      missing.push_back(name);
    } else if (needed != model.external_data_bytes().end() && size->second < needed->second) {
      if (cut_off.empty()) first_cut = absl::StrCat(size->second, " bytes, and the model reads ", needed->second);
      cut_off.push_back(name);
    }
  }
  std::vector<v1::Diagnosis> problems;
  if (!missing.empty()) {
    problems.push_back(MakeDiagnosis(Cause::kMissingExternalData,
                                     absl::StrCat("The model's external data is missing: ", QuotedList(missing), "."),
                                     "Put each file in the model's folder, under the name that it was exported with."));
  }
  if (!cut_off.empty()) {
    problems.push_back(
        MakeDiagnosis(Cause::kCorruptExternalData,
                      absl::StrCat("The model's external data is cut off: ", QuotedList(cut_off), ". ",
                                   cut_off.size() > 1 ? "The first" : "It", " has ", first_cut, "."),
                      "Copy it again from the same export as the model. In a Git repository, run `git lfs pull`."));
  }
  return problems;
}

}  // namespace hexforge
