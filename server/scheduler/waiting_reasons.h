// Why a queued step waits.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/scheduler/fleet.h"

namespace hexforge {

// For any number of steps, within a transaction that queues or takes none meanwhile. What they share is read once.
class WaitingReasons {
 public:
  WaitingReasons(Transaction& tx, const Fleet& fleet) : tx_(tx), fleet_(fleet) {}

  // "2 ahead in pool SM8650", or why nobody can run it.
  std::string Of(const records::Step& step);

 private:
  struct Lane {
    std::string id;
    records::Lane record;
    // The `seq` of its last step that would be counted, or INT64_MAX if it has fewer. Empty until it is needed.
    std::optional<int64_t> last_counted;
  };

  int64_t StepsAhead(const records::Step& step);
  int64_t CountBefore(Lane& lane, int64_t seq);

  Transaction& tx_;
  const Fleet& fleet_;
  std::vector<Lane> lanes_;
};

}  // namespace hexforge
