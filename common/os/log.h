// A program's own log, on stderr. Thread-safe.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"

namespace hexforge {

enum class LogLevel { kInfo, kWarning, kError };

// Names the program in every line.
void InitLog(const std::string& program);
void WriteLog(LogLevel level, const std::string& text);

template <typename... Parts>
void LogInfo(const Parts&... parts) {
  WriteLog(LogLevel::kInfo, absl::StrCat(parts...));
}

template <typename... Parts>
void LogWarning(const Parts&... parts) {
  WriteLog(LogLevel::kWarning, absl::StrCat(parts...));
}

template <typename... Parts>
void LogError(const Parts&... parts) {
  WriteLog(LogLevel::kError, absl::StrCat(parts...));
}

// From here on, each line is one JSON object: `time`, `level`, `program`, `message`, and the fields below. Call it
// after InitLog, and before any thread starts.
void LogAsJson();

// Says what this thread's lines are about, for as long as it lives. What is empty is left out.
class LogSubject {
 public:
  explicit LogSubject(std::vector<std::string> job_ids, std::string step_id = "");
  LogSubject(const LogSubject&) = delete;
  LogSubject& operator=(const LogSubject&) = delete;
  ~LogSubject();

  // Jobs that need the same work share a step.
  const std::vector<std::string> jobs;
  const std::string step;

 private:
  const LogSubject* const outer_;
};

}  // namespace hexforge
