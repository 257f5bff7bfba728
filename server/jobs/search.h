// Finding jobs by the beginnings of words.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "server/store/database.h"
#include "server/store/records.pb.h"

namespace hexforge {

// Makes a new job's words findable.
void IndexJob(Transaction& tx, int64_t seq, const records::Job& job);
// Lets the cause's words find a job, and the search `cause:<cause>`, which no other job matches.
void IndexCause(Transaction& tx, const records::Job& job, const std::string& cause);
void UnindexJob(Transaction& tx, int64_t seq);

// SQL about `jobs j`.
struct JobCondition {
  std::string sql;
  std::vector<Value> arguments;
};

absl::StatusOr<std::set<std::string>> WordsOfSearch(const std::string& search);
// It has a word that begins so. It starts with " AND ".
JobCondition HasWord(const std::string& start);
// It lies before that `seq`, and has the rarest of the words. This one leads the database to the jobs.
JobCondition HasRarestWord(Transaction& tx, const std::string& project, const std::set<std::string>& words,
                           int64_t before);

}  // namespace hexforge
