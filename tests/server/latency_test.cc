#include "server/regression/verdicts/latency.h"

#include <gtest/gtest.h>

#include <cmath>
#include <iostream>
#include <map>
#include <numbers>
#include <random>
#include <vector>

#include "common/qnn/accuracy/intervals.h"

namespace hexforge {
namespace {

constexpr int kCells = 200;

// Runs with 3% log-normal noise. The standard fixes this engine's numbers, but not those of its distributions.
class Phone {
 public:
  std::vector<double> Runs(int count, double slowdown) {
    std::vector<double> runs(count);
    for (double& run : runs) {
      const double radius = std::sqrt(-2 * std::log(Uniform()));
      run = 8 * slowdown * std::exp(0.03 * radius * std::cos(2 * std::numbers::pi * Uniform()));
    }
    return runs;
  }

  // As a batch judges one of `kCells` cells: against the baseline's runs, and then in turn.
  v1::Verdict Judge(int runs, double slowdown) {
    const std::vector<double> before = Runs(runs, 1);
    const v1::Verdict first = JudgeLatency(before, Runs(runs, slowdown), 5, kCells);
    if (first != v1::VERDICT_WORSE) return first;
    const std::vector<double> again = Runs(runs, 1);
    return JudgeLatency(again, Runs(runs, slowdown), 5, 1);
  }

  double ShareCaught(int runs) {
    int caught = 0;
    for (int trial = 0; trial < 5000; ++trial) caught += Judge(runs, 1.10) == v1::VERDICT_WORSE;
    return caught / 5000.0;
  }

 private:
  double Uniform() { return (static_cast<double>(engine_()) + 0.5) / 4294967296.0; }

  std::mt19937 engine_{7};
};

TEST(Latency, StudentsTailMatchesThePublishedTables) {
  EXPECT_NEAR(StudentTail(6.314, 1), 0.05, 1e-4);
  EXPECT_NEAR(StudentTail(4.303, 2), 0.025, 1e-4);
  EXPECT_NEAR(StudentTail(3.365, 5), 0.01, 1e-5);
  EXPECT_NEAR(StudentTail(3.922, 18), 0.0005, 1e-6);
  EXPECT_NEAR(StudentTail(-1.833, 9), 0.95, 1e-4);
}

// From scipy.stats.t.sf.
TEST(Latency, StudentsTailMatchesScipyToTwelvePlaces) {
  EXPECT_NEAR(StudentTail(0.5, 1), 0.352416382349567, 1e-12);
  EXPECT_NEAR(StudentTail(2, 3), 0.069662984279422, 1e-12);
  EXPECT_NEAR(StudentTail(2, 4), 0.058058261758408, 1e-12);
  EXPECT_NEAR(StudentTail(4.5, 17), 0.000157875400053, 1e-12);
  EXPECT_NEAR(StudentTail(-1, 30), 0.837345692286985, 1e-12);
}

TEST(Latency, UnderOnePercentOfUnchangedSuitesRaiseAnAlarm) {
  constexpr int kSuites = 1000;
  Phone phone;
  int alarms = 0;
  int undecided = 0;
  for (int suite = 0; suite < kSuites; ++suite) {
    std::map<v1::Verdict, int> verdicts;
    for (int cell = 0; cell < kCells; ++cell) ++verdicts[phone.Judge(kDefaultRuns, 1)];
    alarms += verdicts[v1::VERDICT_WORSE] > 0;
    undecided += verdicts[v1::VERDICT_TOO_LITTLE_DATA] > 0;
  }
  std::cout << "of " << kSuites << " suites, " << alarms << " had a worse cell, " << undecided << " too little data\n";
  EXPECT_LT(alarms + undecided, kSuites / 100);
}

TEST(Latency, TheDefaultRunsCatchATenPercentSlowdownAndFewerDoNot) {
  Phone phone;
  std::map<int, double> caught;
  for (const int runs : {5, 7, 8, 9, kDefaultRuns, 15}) {
    caught[runs] = phone.ShareCaught(runs);
    std::cout << runs << " runs catch " << 100 * caught[runs] << "%\n";
  }
  EXPECT_GT(caught[kDefaultRuns], 0.95);
  EXPECT_LT(caught[8], 0.95);
}

TEST(Latency, AChangeMustBeBothLargeAndSignificant) {
  const std::vector<double> steady = {10, 10.01, 9.99, 10.02};
  EXPECT_EQ(JudgeLatency(steady, {10.4, 10.41, 10.39, 10.42}, 5, 1), v1::VERDICT_SAME);
  EXPECT_EQ(JudgeLatency(steady, {10.4, 10.41, 10.39, 10.42}, 2, 1), v1::VERDICT_WORSE);
  EXPECT_EQ(JudgeLatency(steady, {9, 9.01, 8.99, 9.02}, 5, 1), v1::VERDICT_BETTER);
  EXPECT_EQ(JudgeLatency(steady, {9, 16, 10, 14}, 5, 1), v1::VERDICT_TOO_LITTLE_DATA);
  EXPECT_EQ(JudgeLatency(steady, {20, 20}, 5, 1), v1::VERDICT_TOO_LITTLE_DATA);
  EXPECT_EQ(JudgeLatency({10, 10, 10}, {10, 10, 10}, 5, 1), v1::VERDICT_SAME);
}

// The chances below are from scipy.stats.ttest_ind(equal_var=False) on the logarithms, one-sided, with the degrees of
// freedom rounded down.
TEST(Latency, ASlowdownCountsUpToTheCellsThatItsChanceAllows) {
  // 0.001231, which is 5% divided by 40.6.
  const std::vector<double> before = {10, 10.3, 9.7, 10.1};
  const std::vector<double> after = {11, 11.3, 10.7, 11.1};
  EXPECT_EQ(JudgeLatency(before, after, 5, 40), v1::VERDICT_WORSE);
  EXPECT_EQ(JudgeLatency(before, after, 5, 41), v1::VERDICT_TOO_LITTLE_DATA);
  // 0.01745, or 5% divided by 2.9. The spreads differ, so only 3 of the 8 degrees of freedom count.
  const std::vector<double> steady = {10, 10.1, 9.9, 10.05, 9.95, 10.02};
  const std::vector<double> noisy = {11, 12.5, 10.6, 11.8};
  EXPECT_EQ(JudgeLatency(steady, noisy, 5, 2), v1::VERDICT_WORSE);
  EXPECT_EQ(JudgeLatency(steady, noisy, 5, 3), v1::VERDICT_TOO_LITTLE_DATA);
}

TEST(Latency, RunsAreTheSameOnlyIfTwiceTheToleranceIsRuledOut) {
  // Against a slowdown of 14% the chance is 0.044, and against one of 12% it is 0.165.
  const std::vector<double> before = {10, 10.3, 9.7, 10.1};
  const std::vector<double> after = {11, 11.3, 10.7, 11.1};
  EXPECT_EQ(JudgeLatency(before, after, 7, kCells), v1::VERDICT_SAME);
  EXPECT_EQ(JudgeLatency(before, after, 6, kCells), v1::VERDICT_TOO_LITTLE_DATA);
}

}  // namespace
}  // namespace hexforge
