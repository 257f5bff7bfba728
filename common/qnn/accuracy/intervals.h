// How far a figure from some samples can be trusted. Each interval is one of 95%.
#pragma once

#include <cstdint>

#include "hexforge/v1/report.pb.h"

namespace hexforge {

// Wilson's, for a share from 0 to 1 of one or more.
v1::Interval ShareInterval(double share, int64_t count);

// Agresti and Min's, in percentage points, for two models on the same samples: on `lost` of them only the first is
// right, and on `gained` only the second.
v1::Interval DropInterval(int64_t lost, int64_t gained, int64_t count);

// Student's, for the mean of two or more values, from the sum of their squared distances to it.
v1::Interval MeanInterval(double mean, double squared_distances, int64_t count);

// The chance that Student's t, with 1 or more degrees of freedom, is above `t`.
double StudentTail(double t, int degrees);

}  // namespace hexforge
