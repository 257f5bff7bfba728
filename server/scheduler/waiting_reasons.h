// Why a queued step waits.
#pragma once

#include <map>
#include <string>

#include "server/scheduler/fleet.h"

namespace hexforge {

// For any number of steps, within a transaction that queues or takes none meanwhile. What they share is read once.
class WaitingReasons {
 public:
  WaitingReasons(Transaction& tx, const Fleet& fleet) : tx_(tx), fleet_(fleet) {}

  // "2 ahead in pool SM8650", or why nobody can run it.
  std::string Of(const records::Step& step);

 private:
  int64_t StepsAhead(const records::Step& step);
  int64_t CountBefore(const std::string& lane, int64_t seq);

  Transaction& tx_;
  const Fleet& fleet_;
  std::map<std::string, records::Lane> lanes_;
  // The `seq` of each lane's last step that would be counted, or INT64_MAX if it has fewer.
  std::map<std::string, int64_t> last_counted_;
};

}  // namespace hexforge
