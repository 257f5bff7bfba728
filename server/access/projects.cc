#include "server/access/projects.h"

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "common/text/printable.h"
#include "common/text/suggest.h"
#include "common/text/units.h"
#include "server/access/admin_log.h"

namespace hexforge {
namespace {

v1::Project ToProject(const Row& row) {
  v1::Project project;
  project.set_name(row[0].bytes);
  if (!row[1].is_null()) *project.mutable_create_time() = ToProto(row[1].time());
  return project;
}

// The name becomes part of each blob's path.
bool IsProjectName(const std::string& name) {
  const auto allowed = [](char c) { return absl::ascii_islower(c) || absl::ascii_isdigit(c) || c == '-' || c == '_'; };
  return !name.empty() && name.size() <= 63 && absl::ascii_isalnum(name[0]) && absl::c_all_of(name, allowed);
}

}  // namespace

absl::Status CheckProjectExists(Transaction& tx, const std::string& name) {
  const std::vector<std::string> names = tx.Texts("SELECT name FROM projects ORDER BY name");
  if (absl::c_linear_search(names, name)) return absl::OkStatus();
  const std::string shown = Printable(name, 100);
  const std::vector<std::string> near = NearestChoices(shown, names);
  return absl::NotFoundError(absl::StrCat("there is no project '", shown, "'",
                                          near.empty() ? "; make it with hexforge project create"
                                                       : " (did you mean " + absl::StrJoin(near, " or ") + "?)"));
}

absl::StatusOr<v1::Project> CreateProject(Transaction& tx, const Caller& admin, const std::string& name) {
  if (!IsProjectName(name)) {
    return absl::InvalidArgumentError(
        absl::StrCat("'", Printable(name, 100),
                     "' cannot name a project: use 1 to 63 lower-case letters, digits, - and _, starting with a letter "
                     "or digit"));
  }
  if (const auto row = tx.First("SELECT name, created FROM projects WHERE name = ?", {name})) return ToProject(*row);
  const Row row = {name, tx.Now()};
  tx.Run("INSERT INTO projects (name, created) VALUES (?, ?)", row);
  LogAdminAction(tx, admin, "project.create", name);
  return ToProject(row);
}

v1::ListProjectsResponse ListProjects(Transaction& tx) {
  v1::ListProjectsResponse response;
  for (const Row& row : tx.Run("SELECT name, created FROM projects ORDER BY name")) {
    *response.add_projects() = ToProject(row);
  }
  return response;
}

}  // namespace hexforge
