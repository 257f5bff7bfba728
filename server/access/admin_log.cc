#include "server/access/admin_log.h"

#include "common/os/status.h"
#include "common/text/printable.h"
#include "common/text/units.h"
#include "server/store/paging.h"

namespace hexforge {

void LogAdminAction(Transaction& tx, const Caller& caller, const std::string& action, absl::string_view detail) {
  tx.Run("INSERT INTO admin_log (number, acted, actor, token_id, action, detail) VALUES (?, ?, ?, ?, ?, ?)",
         {tx.Integer("SELECT MAX(number) FROM admin_log") + 1, tx.Now(), caller.name, caller.token_id, action,
          Printable(detail)});
}

absl::StatusOr<v1::ListAdminActionsResponse> ListAdminActions(Transaction& tx,
                                                              const v1::ListAdminActionsRequest& request) {
  HF_ASSIGN_OR_RETURN(Page page, Page::Of(request, INT64_MAX));
  if (page.cursor < 1) return absl::InvalidArgumentError("the page token is not one that this server gave");
  v1::ListAdminActionsResponse response;
  for (const Row& row : tx.Run("SELECT number, acted, actor, token_id, action, detail FROM admin_log WHERE number <= ? "
                               "ORDER BY number DESC LIMIT ?",
                               {page.cursor, page.size + 1})) {
    if (!page.Take(row[5].bytes.size(), row[0].integer, response)) break;
    v1::AdminAction& action = *response.add_actions();
    *action.mutable_time() = ToProto(row[1].time());
    action.set_actor(row[2].bytes);
    action.set_token_id(row[3].bytes);
    action.set_action(row[4].bytes);
    action.set_detail(row[5].bytes);
  }
  return response;
}

}  // namespace hexforge
