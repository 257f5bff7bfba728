#include "common/ids/ids.h"

#include <utility>

#include "common/text/printable.h"

namespace hexforge {
namespace {

constexpr size_t kMaxSentenceBytes = 2000;
// Room for a `--shape` for each input of a model with many.
constexpr size_t kMaxFixBytes = 64 << 10;

constexpr std::pair<absl::string_view, v1::Fault> kCauses[] = {
#define CAUSE(name, id, fault) {id, v1::FAULT_##fault},
#define NOTICE(name, id)
#include "common/ids/ids.def"
};

constexpr absl::string_view kNotices[] = {
#define CAUSE(name, id, fault)
#define NOTICE(name, id) id,
#include "common/ids/ids.def"
};

v1::Notice MakeNotice(absl::string_view id, absl::string_view text) {
  v1::Notice notice;
  notice.set_id(std::string(id));
  notice.set_text(Printable(text, kMaxSentenceBytes));
  return notice;
}

}  // namespace

absl::string_view IdOf(Cause cause) { return kCauses[static_cast<int>(cause)].first; }
absl::string_view IdOf(Notice notice) { return kNotices[static_cast<int>(notice)]; }
v1::Fault UsualFault(Cause cause) { return kCauses[static_cast<int>(cause)].second; }

std::optional<Cause> FindCause(absl::string_view id) {
  const auto* found = absl::c_find_if(kCauses, [&](const auto& cause) { return cause.first == id; });
  if (found == std::end(kCauses)) return std::nullopt;
  return static_cast<Cause>(found - kCauses);
}

v1::Diagnosis MakeDiagnosis(Cause cause, absl::string_view summary, absl::string_view fix) {
  v1::Diagnosis diagnosis;
  diagnosis.set_cause(std::string(IdOf(cause)));
  diagnosis.set_fault(UsualFault(cause));
  diagnosis.set_summary(Printable(summary, kMaxSentenceBytes));
  diagnosis.set_fix(Printable(fix, kMaxFixBytes));
  return diagnosis;
}

void AddOnce(const v1::Notice& notice, Notices& notices) {
  if (absl::c_none_of(notices, [&](const v1::Notice& other) { return other.text() == notice.text(); })) {
    *notices.Add() = notice;
  }
}

void AddNotice(Notice id, absl::string_view text, Notices& notices) { AddOnce(MakeNotice(IdOf(id), text), notices); }
void AddNotice(Cause id, absl::string_view text, Notices& notices) { AddOnce(MakeNotice(IdOf(id), text), notices); }

}  // namespace hexforge
