#include "client/cli/progress.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "client/cli/job_text.h"
#include "client/connection/jobs.h"
#include "common/text/printable.h"
#include "common/text/units.h"

namespace hexforge {

void Progress::Say(const std::string& line) {
  Clear();
  err_ << Printable(line, 5000) + "\n" << std::flush;
}

void Progress::SayOnce(const std::string& line) {
  if (IsNews(line, line)) Say(line);
}

void Progress::ShowTransfer(const std::string& verb, const v1::File& file, int64_t done_bytes) {
  const std::string line = absl::StrCat(verb, " ", file.name(), " (", FormatBytes(file.size_bytes()), ")");
  const bool started = IsNews("transfer", line);
  if (!started && absl::Now() - last_transfer_shown_ < absl::Seconds(columns_ > 0 ? 0.1 : 10)) return;
  last_transfer_shown_ = absl::Now();
  const std::string share = absl::StrCat(line, ": ", 100 * done_bytes / std::max<int64_t>(file.size_bytes(), 1), "%");
  if (columns_ > 0) {
    Rewrite(share);
  } else if (!started || verbose_ || verb == "uploading") {
    Say(started ? line : share);
  }
}

void Progress::ShowJob(const v1::Job& job) {
  // The result has them too, but a long wait should not hide them.
  if (!IsFinal(job.state())) {
    for (const std::string& notice : NoticeLines(job)) SayOnce(notice);
  }
  std::vector<std::string> under_way;
  const auto show = [&](const std::string& subject, const std::string& line, bool over) {
    if (columns_ > 0 && !over) {
      under_way.push_back(line);
    } else if (IsNews(subject, line)) {
      Say(line);
    }
  };
  bool reason_shown = job.waiting_reason().empty();
  for (const v1::Step& step : job.steps()) {
    show(step.id(), absl::StrCat(StepTitle(step), ": ", StepStatus(step)), IsFinal(step.state()));
    reason_shown = reason_shown || step.waiting_reason() == job.waiting_reason();
  }
  if (!reason_shown) show(job.id(), "waiting: " + job.waiting_reason(), false);
  if (columns_ > 0) Rewrite(absl::StrJoin(under_way, " | "));
}

void Progress::Clear() {
  if (std::exchange(line_open_, false)) err_ << "\r\x1b[K" << std::flush;
}

void Progress::Rewrite(const std::string& line) {
  // A line that wraps cannot be taken back. This leaves room for "..." and the cursor.
  err_ << "\r\x1b[K" + Printable(line, std::max(columns_ - 4, 1)) << std::flush;
  line_open_ = true;
}

bool Progress::IsNews(const std::string& subject, const std::string& line) {
  return std::exchange(last_lines_[subject], line) != line;
}

}  // namespace hexforge
