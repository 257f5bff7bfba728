// Listings that come in pages.
#pragma once

#include <algorithm>
#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace hexforge {

struct Page {
  static absl::StatusOr<Page> OfSize(int asked) {
    if (asked < 0) return absl::InvalidArgumentError("the page size cannot be negative");
    return Page{.size = asked == 0 ? 50 : std::min(asked, 1000)};
  }

  // For a listing whose token is a number. `start` stands for an empty token.
  template <typename Request>
  static absl::StatusOr<Page> Of(const Request& request, int64_t start) {
    if (!request.page_token().empty() && !absl::SimpleAtoi(request.page_token(), &start)) {
      return absl::InvalidArgumentError("the page token is not one that this server gave");
    }
    absl::StatusOr<Page> page = OfSize(request.page_size());
    if (page.ok()) page->cursor = start;
    return page;
  }

  // Counts an item of that size. If the page is full, it gives false, and the response gets `token` for the next. A
  // page ends early rather than pass gRPC's usual limit on a message, 4 MiB.
  template <typename Response>
  bool Take(size_t item_bytes, const absl::AlphaNum& token, Response& response) {
    if (taken == size || bytes > (2 << 20)) {
      response.set_next_page_token(absl::StrCat(token));
      return false;
    }
    ++taken;
    bytes += item_bytes;
    return true;
  }

  int size = 0;
  int64_t cursor = 0;
  int taken = 0;
  size_t bytes = 0;
};

}  // namespace hexforge
