// Finding the part of an output that the SQNR of the whole says nothing of.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "hexforge/v1/report.pb.h"

namespace hexforge {

// Cuts an output into slices along each axis. Two kinds of part can be wrong while the whole measures well:
//
//   - the slices that are far smaller than all others, as a detector's scores beside its boxes;
//   - a few slices among very many, of the usual size, of which nothing is right.
//
// Its memory is bounded whatever the shape. Not thread-safe.
class PartFinder {
 public:
  explicit PartFinder(const std::vector<int64_t>& shape);

  // Every element in row-major order, sample after sample. Give 0 and 0 for one that is to be left out.
  void Add(double golden, double error);
  std::optional<v1::OutputPart> Weakest() const;

  struct Slice {
    double golden_energy = 0;
    double error_energy = 0;
    double peak = 0;
    // How many golden values are not zero.
    int64_t values = 0;
  };

 private:
  struct Axis {
    int number = 0;
    int64_t size = 0;
    // How many neighbouring indices make a slice. Above 1 only on a very long axis.
    int64_t width = 1;
    int64_t index = 0;
    std::vector<Slice> slices;
  };

  // Those longer than 1, the innermost first.
  std::vector<Axis> axes_;
  bool probabilities_ = true;
};

}  // namespace hexforge
