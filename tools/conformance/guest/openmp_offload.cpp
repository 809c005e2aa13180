// Usage: openmp_offload CASE. Runs one kind of OpenMP target region, and compares its result with serial host code.

#include <omp.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <map>
#include <numeric>
#include <string_view>
#include <vector>

// The host can update only a variable that has external linkage.
int factor = 1;
#pragma omp declare target to(factor)

namespace {

constexpr int kCount = 10'007;

int inputAt(int index) { return index * 7919 % 1009 - 500; }

template <typename T, typename Formula>
bool follows(const std::vector<T>& values, Formula formula, double tolerance = 0) {
  for (int i = 0; i < std::ssize(values); ++i) {
    const double got = values[i];
    const double wanted = formula(i);
    if (std::abs(got - wanted) <= tolerance * std::abs(wanted)) continue;
    std::printf("element %d is %.17g, not %.17g\n", i, got, wanted);
    return false;
  }
  return true;
}

bool loop() {
  std::vector<int> result(kCount);
  int* out = result.data();
#pragma omp target teams distribute parallel for map(from : out[ : kCount])
  for (int i = 0; i < kCount; ++i) out[i] = omp_is_initial_device() ? -1 : 3 * inputAt(i) + i;
  return follows(result, [](int i) { return 3 * inputAt(i) + i; });
}

bool reduction() {
  long sum = 0;
  double largest = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum) reduction(max : largest)
  for (int i = 0; i < kCount; ++i) {
    sum += inputAt(i);
    largest = std::max(largest, 0.5 * inputAt(i) * i);
  }
  double wanted = 0;
  for (int i = 0; i < kCount; ++i) {
    sum -= inputAt(i);
    wanted = std::max(wanted, 0.5 * inputAt(i) * i);
  }
  return sum == 0 && largest == wanted;
}

/// Serial code between parallel regions makes a team's threads wait for its main thread in a state machine. A
/// dynamic schedule allocates from the device's heap.
bool nested() {
  constexpr int kRows = 12;
  std::vector<int> sums(kRows);
  int* out = sums.data();
#pragma omp target teams distribute num_teams(4) map(tofrom : out[ : kRows])
  for (int row = 0; row < kRows; ++row) {
    int sum = 0;
    out[row] += row;
#pragma omp parallel for reduction(+ : sum) schedule(dynamic, 7)
    for (int i = 0; i < 300; ++i) sum += inputAt(row * 300 + i);
    out[row] += sum;
  }
  return follows(sums, [](int row) {
    int sum = row;
    for (int i = 0; i < 300; ++i) sum += inputAt(row * 300 + i);
    return sum;
  });
}

bool atomics() {
  std::vector<double> counts(16);
  double* out = counts.data();
#pragma omp target teams distribute parallel for map(tofrom : out[ : 16])
  for (int i = 0; i < kCount; ++i) {
#pragma omp atomic
    out[inputAt(i) & 15] += 0.25;
  }
  std::vector<double> wanted(16);
  for (int i = 0; i < kCount; ++i) wanted[inputAt(i) & 15] += 0.25;
  return counts == wanted;
}

bool math() {
  const auto formula = [](int i) { return std::exp(std::sin(0.01 * i)) + std::pow(1.0 + i, 0.3); };
  std::vector<double> result(kCount);
  double* out = result.data();
#pragma omp target teams distribute parallel for map(from : out[ : kCount])
  for (int i = 0; i < kCount; ++i) out[i] = formula(i);
  return follows(result, formula, 1e-14);
}

/// The two copies of mapped data must differ until an update.
bool updates() {
  std::vector<int> values(kCount, 2);
  int* data = values.data();
#pragma omp target enter data map(to : data[ : kCount])
  factor = 5;
#pragma omp target update to(factor)
  factor = 6;
#pragma omp target teams distribute parallel for
  for (int i = 0; i < kCount; ++i) data[i] *= factor + i;
#pragma omp target update from(data[100 : 50])
#pragma omp target exit data map(delete : data[ : kCount])
  return follows(values, [](int i) { return i >= 100 && i < 150 ? 2 * (5 + i) : 2; });
}

bool tasks() {
  std::vector<int> values(kCount);
  std::iota(values.begin(), values.end(), 0);
  int* data = values.data();
  for (int step = 1; step <= 4; ++step) {
#pragma omp target teams distribute parallel for nowait depend(inout : data[0]) map(tofrom : data[ : kCount])
    for (int i = 0; i < kCount; ++i) data[i] = data[i] * 2 + step;
  }
#pragma omp taskwait
  return follows(values, [](int i) { return 16 * i + 8 + 8 + 6 + 4; });
}

bool twoGpus() {
  constexpr size_t kBytes = kCount * sizeof(int);
  if (omp_get_num_devices() != 2) return false;
  auto* first = static_cast<int*>(omp_target_alloc(kBytes, 0));
  auto* second = static_cast<int*>(omp_target_alloc(kBytes, 1));
#pragma omp target teams distribute parallel for device(0) is_device_ptr(first)
  for (int i = 0; i < kCount; ++i) first[i] = inputAt(i);
  const bool copied = omp_target_memcpy(second, first, kBytes, 0, 0, 1, 0) == 0;
  std::vector<int> result(kCount);
  int* out = result.data();
#pragma omp target teams distribute parallel for device(1) is_device_ptr(second) map(from : out[ : kCount])
  for (int i = 0; i < kCount; ++i) out[i] = second[i] + omp_get_device_num();
  omp_target_free(first, 0);
  omp_target_free(second, 1);
  return copied && follows(result, [](int i) { return inputAt(i) + 1; });
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string_view, bool (*)()> cases{
      {"loop", loop}, {"reduction", reduction}, {"nested", nested}, {"atomics", atomics},
      {"math", math}, {"updates", updates},     {"tasks", tasks},   {"two-gpus", twoGpus}};
  if (argc != 2 || !cases.contains(argv[1])) {
    std::puts("usage: openmp_offload CASE");
    return 2;
  }
  std::puts(cases.at(argv[1])() ? "right" : "wrong");
}
