// Telling the user what is going on, on stderr.
#pragma once

#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "client/cli/command.h"

namespace hexforge {

// On a terminal, what is under way is one line that is rewritten. Elsewhere each change is a line. Not thread-safe.
class Progress {
 public:
  explicit Progress(const Context& context)
      : err_(context.err), columns_(context.terminal_columns), verbose_(context.verbose) {}
  Progress(const Progress&) = delete;
  ~Progress() { Clear(); }

  // A line that stays.
  void Say(const std::string& line);
  void SayOnce(const std::string& line);
  // `verb` is "uploading" or "downloading". In a log, only --verbose names a download that is soon over.
  void ShowTransfer(const std::string& verb, const v1::File& file, int64_t done_bytes);
  // Says what has changed since the last snapshot.
  void ShowJob(const v1::Job& job);
  // Takes away the line that is rewritten. Call it before printing a result.
  void Clear();

 private:
  void Rewrite(const std::string& line);
  // Whether `line` differs from the last one about `subject`.
  bool IsNews(const std::string& subject, const std::string& line);

  std::ostream& err_;
  const int columns_;
  const bool verbose_;
  bool line_open_ = false;
  absl::Time last_transfer_shown_ = absl::InfinitePast();
  absl::flat_hash_map<std::string, std::string> last_lines_;
};

}  // namespace hexforge
