#include "common/qnn/accuracy/part_finder.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "common/qnn/accuracy/accuracy_meter.h"

namespace hexforge {
namespace {

using Slice = PartFinder::Slice;

constexpr int64_t kMostSlices = 1 << 16;
// Fewer values than this can be small, or wrong, by chance.
constexpr int64_t kEnoughValues = 16;
// How many times smaller than every other slice a small part is: with enough values, and with few.
constexpr double kGap = 8;
constexpr double kGapForFewValues = 32;
// A small part matters if it reaches the size of a score, or if it is a fair share of the output and more than the
// residue of rounding. One slice alone must be long, since a single score may be near zero by chance.
constexpr double kScoreSize = 0.05;
constexpr double kFairShare = 0.1;
constexpr int64_t kLongSlice = 256;
constexpr double kResidue = 1e-4;
constexpr double kResidueOfLargest = 1e-6;

struct Part {
  void Add(const Slice& slice, int64_t index) {
    sum.golden_energy += slice.golden_energy;
    sum.error_energy += slice.error_energy;
    sum.peak = std::max(sum.peak, slice.peak);
    sum.values += slice.values;
    slices.push_back(index);
  }

  Slice sum;
  std::vector<int64_t> slices;
};

bool IsWeaker(const Slice& a, const Slice& b) {
  return SqnrDb(a.golden_energy, a.error_energy) < SqnrDb(b.golden_energy, b.error_energy);
}

std::optional<Part> SmallPart(const std::vector<Slice>& slices) {
  std::vector<int64_t> order;
  for (int64_t i = 0; i < std::ssize(slices); ++i) {
    if (slices[i].peak > 0) order.push_back(i);
  }
  std::ranges::sort(order, {}, [&](int64_t i) { return slices[i].peak; });
  if (order.empty()) return std::nullopt;
  const double residue = std::max(kResidue, kResidueOfLargest * slices[order.back()].peak);
  std::optional<Part> weakest;
  Part below;
  for (size_t i = 0; i + 1 < order.size(); ++i) {
    below.Add(slices[order[i]], order[i]);
    const double peak = below.sum.peak;
    const bool apart =
        slices[order[i + 1]].peak >= peak * (below.sum.values >= kEnoughValues ? kGap : kGapForFewValues);
    const bool fair_share = (i > 0 || below.sum.values >= kLongSlice) &&
                            static_cast<double>(i + 1) >= kFairShare * static_cast<double>(order.size());
    const bool matters = peak >= kScoreSize || (fair_share && peak >= residue);
    if (apart && matters && (!weakest || IsWeaker(below.sum, weakest->sum))) weakest = below;
  }
  return weakest;
}

std::optional<Part> WrongPart(const std::vector<Slice>& slices) {
  double mean_energy = 0;
  for (const Slice& slice : slices) mean_energy += slice.golden_energy / static_cast<double>(slices.size());
  Part wrong;
  for (int64_t i = 0; i < std::ssize(slices); ++i) {
    const Slice& slice = slices[i];
    const bool usual = slice.values >= kEnoughValues && slice.golden_energy >= mean_energy / 4;
    if (usual && slice.error_energy >= slice.golden_energy / 2) wrong.Add(slice, i);
  }
  return wrong.slices.empty() ? std::nullopt : std::optional(std::move(wrong));
}

// "index 4", "indices 4 to 9, 12".
std::string Indices(std::vector<int64_t> slices, int64_t width, int64_t size) {
  constexpr size_t kMostRanges = 4;
  std::ranges::sort(slices);
  std::vector<std::string> ranges;
  for (size_t i = 0; i < slices.size() && ranges.size() <= kMostRanges; ++i) {
    const int64_t first = slices[i] * width;
    while (i + 1 < slices.size() && slices[i + 1] == slices[i] + 1) ++i;
    const int64_t last = std::min(size, (slices[i] + 1) * width) - 1;
    ranges.push_back(first == last ? absl::StrCat(first) : absl::StrCat(first, " to ", last));
  }
  if (ranges.size() > kMostRanges) ranges.back() = "and more";
  return absl::StrCat(slices.size() == 1 && width == 1 ? "index " : "indices ", absl::StrJoin(ranges, ", "));
}

}  // namespace

PartFinder::PartFinder(const std::vector<int64_t>& shape) {
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 1; })) return;
  for (int number = static_cast<int>(shape.size()) - 1; number >= 0; --number) {
    const int64_t size = shape[number];
    if (size == 1) continue;
    const int64_t width = (size - 1) / kMostSlices + 1;
    axes_.push_back(
        {.number = number, .size = size, .width = width, .slices = std::vector<Slice>((size - 1) / width + 1)});
  }
}

void PartFinder::Add(double golden, double error) {
  probabilities_ = probabilities_ && golden >= 0 && golden <= 1;
  bool carry = true;
  for (Axis& axis : axes_) {
    Slice& slice = axis.slices[axis.width == 1 ? axis.index : axis.index / axis.width];
    slice.golden_energy += golden * golden;
    slice.error_energy += error * error;
    slice.peak = std::max(slice.peak, std::abs(golden));
    slice.values += golden != 0 ? 1 : 0;
    if (carry) carry = ++axis.index == axis.size;
    if (carry) axis.index = 0;
  }
}

std::optional<v1::OutputPart> PartFinder::Weakest() const {
  std::optional<v1::OutputPart> weakest;
  for (const Axis& axis : axes_) {
    // Among probabilities, one that is nearly zero means zero.
    for (const std::optional<Part>& part :
         {probabilities_ ? std::nullopt : SmallPart(axis.slices), WrongPart(axis.slices)}) {
      if (!part) continue;
      const double sqnr_db = SqnrDb(part->sum.golden_energy, part->sum.error_energy);
      if (weakest && weakest->sqnr_db() <= sqnr_db) continue;
      weakest.emplace().set_sqnr_db(sqnr_db);
      weakest->set_place(absl::StrCat(Indices(part->slices, axis.width, axis.size), " of axis ", axis.number));
    }
  }
  return weakest;
}

}  // namespace hexforge
