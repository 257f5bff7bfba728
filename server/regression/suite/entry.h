// One of a suite's models, as the job that its cells start from.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "hexforge/v1/batch_service.pb.h"
#include "server/regression/batch_records.pb.h"
#include "server/regression/suite/settings.h"

namespace hexforge {

// The paths that a suite names.
class SuitePaths {
 public:
  // `uploaded` outlives this.
  SuitePaths(ValueReader& values, const google::protobuf::RepeatedPtrField<v1::SuitePath>& uploaded);

  // Notes the path. Gives its files, or one that stands in for them if it has none.
  const google::protobuf::RepeatedPtrField<v1::File>& Use(const Field& field, v1::PathKind kind,
                                                          v1::FolderKind if_folder = v1::FOLDER_KIND_UNSPECIFIED);
  // Each once, in the order of first use.
  const std::vector<v1::SuitePath>& used() const { return used_; }

 private:
  using Key = std::pair<std::string, v1::PathKind>;

  ValueReader& values_;
  std::map<Key, const v1::SuitePath*> uploaded_;
  std::map<Key, size_t> indexes_;
  std::vector<v1::SuitePath> used_;
  google::protobuf::RepeatedPtrField<v1::File> stand_in_;
};

// `model` has a `path`. An entry takes those gates that its kind of model has.
records::Entry ReadEntry(ValueReader& values, SuitePaths& paths, const Fields& model, const Settings& settings);

// A cell's job, but for the batch's options.
v1::Job CellJob(const records::Entry& entry, const v1::Cell& cell);

}  // namespace hexforge
