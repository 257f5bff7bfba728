#include "device_farm/transports/shell/inventory.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/text/units.h"

namespace hexforge {
namespace {

// Small enough that no sum of a device's answers overflows.
std::optional<int64_t> ParseSize(absl::string_view text, int64_t most = int64_t{1} << 42) {
  int64_t size = 0;
  if (!absl::SimpleAtoi(text, &size) || size < 0) return std::nullopt;
  return std::min(size, most);
}

int64_t TotalBytes(const FileSizes& files) {
  int64_t bytes = 0;
  for (const auto& [name, size] : files) bytes += size;
  return bytes;
}

int64_t TotalBytes(const std::vector<BundleFile>& files) {
  int64_t bytes = 0;
  for (const BundleFile& file : files) bytes += file.digest.size_bytes;
  return bytes;
}

}  // namespace

const char kInventoryScript[] = R"sh(
stat -f -c 'free %a %S' .
for hash in $(ls -tr); do echo "bundle $hash -"; done
find . -type f -exec stat -c 'file %s %n' {} +
)sh";

Inventory::Inventory(absl::string_view listing) {
  for (const absl::string_view line : absl::StrSplit(listing, '\n')) {
    const std::vector<absl::string_view> words = absl::StrSplit(line, absl::MaxSplits(' ', 2));
    if (words.size() != 3) continue;
    const std::optional<int64_t> number = ParseSize(words[1]);
    if (words[0] == "bundle" && IsSha256Hex(words[1])) {
      least_recent_first_.emplace_back(words[1]);
      kept_.try_emplace(std::string(words[1]));
    } else if (words[0] == "free" && number) {
      if (const std::optional<int64_t> block_bytes = ParseSize(words[2], 1 << 20)) free_bytes_ = *number * *block_bytes;
    } else if (words[0] == "file" && number) {
      const std::pair<std::string, std::string> path =
          absl::StrSplit(absl::StripPrefix(words[2], "./"), absl::MaxSplits('/', 1));
      if (kept_.contains(path.first)) kept_[path.first][path.second] = *number;
    }
  }
}

std::vector<BundleFile> Inventory::Lacks(const Bundle& bundle) const {
  const auto kept = kept_.find(bundle.Hash());
  std::vector<BundleFile> lacking = bundle.files;
  if (kept == kept_.end()) return lacking;
  std::erase_if(lacking, [&](const BundleFile& file) {
    const auto size = kept->second.find(file.path.filename().string());
    return size != kept->second.end() && size->second == file.digest.size_bytes;
  });
  return lacking;
}

absl::StatusOr<std::vector<std::string>> Inventory::MakeRoom(const std::vector<Bundle>& bundles, int64_t output_bytes,
                                                             int64_t budget_bytes) const {
  // For the runner's own files, and so that Android is never left with a full disk.
  constexpr int64_t kSpareBytes = 64 << 20;
  std::set<std::string> wanted;
  int64_t run_bytes = output_bytes;
  int64_t new_bytes = output_bytes + kSpareBytes;
  for (const Bundle& bundle : bundles) {
    wanted.insert(bundle.Hash());
    run_bytes += TotalBytes(bundle.files);
    new_bytes += TotalBytes(Lacks(bundle));
  }
  if (run_bytes > budget_bytes) {
    return absl::ResourceExhaustedError(absl::StrCat("the run needs ", FormatBytes(run_bytes),
                                                     " on the device, but the farm's --device-disk is ",
                                                     FormatBytes(budget_bytes)));
  }
  int64_t over_budget = run_bytes - budget_bytes;
  for (const auto& [hash, files] : kept_) over_budget += wanted.contains(hash) ? 0 : TotalBytes(files);
  int64_t excess = std::max(over_budget, new_bytes - free_bytes_.value_or(new_bytes));

  std::vector<std::string> evicted;
  for (const std::string& hash : least_recent_first_) {
    if (excess <= 0) break;
    if (wanted.contains(hash)) continue;
    evicted.push_back(hash);
    excess -= TotalBytes(kept_.at(hash));
  }
  if (excess <= 0) return evicted;
  return absl::ResourceExhaustedError(
      absl::StrCat("the device's disk is full: free ", FormatBytes(excess), " more on it"));
}

}  // namespace hexforge
