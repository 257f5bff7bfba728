// The ids of ids.def as types, and the one way to build a diagnosis or a notice. Their texts may hold any bytes.
#pragma once

#include <optional>

#include "absl/algorithm/container.h"
#include "absl/strings/string_view.h"
#include "hexforge/v1/diagnosis.pb.h"

namespace hexforge {

enum class Cause {
#define CAUSE(name, id, fault) name,
#define NOTICE(name, id)
#include "common/ids/ids.def"
};

enum class Notice {
#define CAUSE(name, id, fault)
#define NOTICE(name, id) name,
#include "common/ids/ids.def"
};

// As the API has it.
absl::string_view IdOf(Cause cause);
absl::string_view IdOf(Notice notice);
inline bool operator==(absl::string_view id, Cause cause) { return id == IdOf(cause); }
inline bool operator==(absl::string_view id, Notice notice) { return id == IdOf(notice); }

std::optional<Cause> FindCause(absl::string_view id);
v1::Fault UsualFault(Cause cause);

// With the cause's usual fault.
v1::Diagnosis MakeDiagnosis(Cause cause, absl::string_view summary, absl::string_view fix);

using Notices = google::protobuf::RepeatedPtrField<v1::Notice>;

// These add nothing if the same text is there already. A cause is a notice where the work went on after it.
void AddOnce(const v1::Notice& notice, Notices& notices);
void AddNotice(Notice id, absl::string_view text, Notices& notices);
void AddNotice(Cause id, absl::string_view text, Notices& notices);
void AddNotice(auto id, absl::string_view text, auto& message) { AddNotice(id, text, *message.mutable_notices()); }

bool HasNotice(const auto& message, auto id) {
  return absl::c_any_of(message.notices(), [&](const v1::Notice& notice) { return notice.id() == IdOf(id); });
}

}  // namespace hexforge
