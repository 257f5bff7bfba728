// A worker step that takes the user's models, while it is put together.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "server/jobs/kind/plan_builder.h"

namespace hexforge {

// A graph of the spec, and what preflight learned of it.
struct UserGraph {
  // As a task describes it, but for its model.
  v1::TaskGraph Describe() const;

  const v1::Graph& given;
  const records::CheckedGraph& checked;
  // For the steps that quantize or compile it.
  std::vector<v1::Mend> mends = {};
};

class DraftStep {
 public:
  v1::Task& task() { return *node_.mutable_work()->mutable_task(); }
  records::Node& node() { return node_; }

  // Puts the model and its external data into `folder`. The key covers neither the user's names for them, nor the
  // model's debug fields, nor its example inputs.
  v1::TaskGraph AddModel(const UserGraph& graph, const std::string& folder);
  // For a step that runs the model: on `samples`, or if that is null on its example inputs, which the key then covers.
  // `prefix` keeps the files of several graphs apart.
  v1::TaskGraph AddModelToRun(const UserGraph& graph, const v1::File* samples, const std::string& prefix = "");
  // The same with the samples of calibration, or of validation. No sample is in both.
  v1::TaskGraph AddModelToCalibrate(const UserGraph& graph, const std::string& prefix = "");
  v1::TaskGraph AddModelToValidate(const UserGraph& graph, bool calibrated);
  // For samples that are pictures or text. Those three do it by themselves.
  void AddWaysToRead(const v1::Graph& given, const std::string& prefix, v1::TaskGraph& described);
  // For a model that a source makes.
  void ReserveMemory(const UserGraph& graph);

  int AddTo(PlanBuilder& plan, v1::StepKind kind) &&;

 private:
  void AddUsersFiles(const UserGraph& graph, const std::string& folder, const std::string& name);
  static int AddConversion(PlanBuilder& plan, const UserGraph& graph);

  records::Node node_;
  // By folder: the models that another step must convert first.
  std::map<std::string, UserGraph> converted_;
  std::map<std::string, std::string> content_;
  int64_t memory_bytes_ = 0;
};

// The step that writes the inputs of a run and, if the graph has a model, its float outputs.
DraftStep DraftReference(const UserGraph& graph, bool calibrated);

}  // namespace hexforge
