#include "common/os/log.h"

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"

namespace hexforge {
namespace {

bool as_json = false;
thread_local const LogSubject* subject = nullptr;

std::string JsonLine(spdlog::level::level_enum severity, const std::string& text) {
  nlohmann::ordered_json line = {{"time", absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::Now(), absl::UTCTimeZone())},
                                 {"level", spdlog::level::to_string_view(severity).data()},
                                 {"program", spdlog::default_logger_raw()->name()},
                                 {"message", text}};
  if (subject != nullptr && !subject->jobs.empty()) line["jobs"] = subject->jobs;
  if (subject != nullptr && !subject->step.empty()) line["step"] = subject->step;
  return line.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string TextLine(const std::string& text) {
  if (subject == nullptr || subject->jobs.empty()) return text;
  return absl::StrCat(text, " [job ", absl::StrJoin(subject->jobs, " "), "]");
}

}  // namespace

void InitLog(const std::string& program) {
  spdlog::set_default_logger(spdlog::stderr_color_mt(program));
  spdlog::set_pattern("%Y-%m-%d %H:%M:%S.%e %n %^%l%$: %v");
}

void LogAsJson() {
  as_json = true;
  spdlog::set_pattern("%v");
}

void WriteLog(LogLevel level, const std::string& text) {
  const auto severity = level == LogLevel::kInfo      ? spdlog::level::info
                        : level == LogLevel::kWarning ? spdlog::level::warn
                                                      : spdlog::level::err;
  const std::string line = as_json ? JsonLine(severity, text) : TextLine(text);
  spdlog::default_logger_raw()->log(severity, spdlog::string_view_t(line));
}

LogSubject::LogSubject(std::vector<std::string> job_ids, std::string step_id)
    : jobs(std::move(job_ids)), step(std::move(step_id)), outer_(std::exchange(subject, this)) {}

LogSubject::~LogSubject() { subject = outer_; }

}  // namespace hexforge
