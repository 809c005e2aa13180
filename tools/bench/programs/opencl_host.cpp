// Usage: opencl_host KERNELS.cl PASSES save|check FOLDER [KERNEL]...
// Times kernels on the first OpenCL device. `save` writes their results into FOLDER; `check` compares with those.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <fstream>
#include <sstream>
#include <vector>

#include "timing.h"

namespace {

enum class Data { kFloats, kBits };
using enum Data;

struct Benchmark {
  const char* name;
  Data in, out;
  size_t wordsA, wordsB, wordsOut;
  int n;
  std::array<size_t, 3> grid, group;
  int launches;
};

constexpr size_t kMi = 1 << 20;

// clang-format off
constexpr Benchmark kBenchmarks[] = {
    // name            in       out      a        b        out      n        grid              group        launches
    {"triad",          kFloats, kFloats, 8 * kMi, 8 * kMi, 8 * kMi, 8 * kMi, {8 * kMi, 1, 1},  {256, 1, 1}, 6},
    {"reduction",      kFloats, kFloats, 4 * kMi, 1,       8192,    4 * kMi, {2 * kMi, 1, 1},  {256, 1, 1}, 1},
    {"tiled_gemm",     kFloats, kFloats, 102400,  102400,  102400,  320,     {320, 320, 1},    {16, 16, 1}, 1},
    {"transpose",      kFloats, kFloats, 4 * kMi, 1,       4 * kMi, 2048,    {2048, 2048, 1},  {16, 16, 1}, 4},
    {"stencil",        kFloats, kFloats, 4 * kMi, 1,       4 * kMi, 2048,    {2048, 2048, 1},  {64, 4, 1},  8},
    {"convolution_3d", kFloats, kFloats, 2 * kMi, 27,      2 * kMi, 128,     {128, 128, 128},  {64, 4, 1},  1},
    {"all_pairs",      kFloats, kFloats, 10240,   1,       10240,   2560,    {2560, 1, 1},     {256, 1, 1}, 1},
    {"mandelbrot",     kFloats, kBits,   1,       1,       kMi,     1024,    {1024, 1024, 1},  {16, 16, 1}, 1},
    {"quantised_dot",  kBits,   kFloats, 4 * kMi, kMi,     4096,    1024,    {4096 * 64, 1, 1},{64, 1, 1},  4},
    {"random_gather",  kBits,   kBits,   4 * kMi, 4 * kMi, 4 * kMi, 4 * kMi, {4 * kMi, 1, 1},  {256, 1, 1}, 3},
    {"dependent_gather", kBits, kBits,   kMi / 4, kMi,     kMi,     kMi / 4, {kMi, 1, 1},      {256, 1, 1}, 1},
    {"rms_norm",       kFloats, kFloats, 4 * kMi, 2048,    4 * kMi, 2048,    {2048 * 256, 1, 1}, {256, 1, 1}, 4},
    {"scan",           kBits,   kBits,   4 * kMi, 1,       4 * kMi, 4 * kMi, {4 * kMi, 1, 1},  {256, 1, 1}, 1},
    {"histogram",      kBits,   kBits,   8 * kMi, 1,       256,     8 * kMi, {kMi / 4, 1, 1},  {256, 1, 1}, 1},
    {"black_scholes",  kFloats, kFloats, 2 * kMi, 2 * kMi, 2 * kMi, 2 * kMi, {2 * kMi, 1, 1},  {256, 1, 1}, 3},
    // These run only when they are named.
    {"softmax",        kFloats, kFloats, 4 * kMi, 1,       4 * kMi, 2048,    {2048 * 256, 1, 1}, {256, 1, 1}, 1},
    {"sparse_product", kBits,   kBits,   4 * kMi, kMi / 4, kMi / 4, kMi / 4, {kMi / 4, 1, 1},  {256, 1, 1}, 2},
    {"bitonic_sort",   kBits,   kBits,   kMi,     1,       kMi,     kMi,     {kMi / 2, 1, 1},  {256, 1, 1}, 1},
    {"sobel",          kBits,   kBits,   kMi,     1,       kMi,     2048,    {2048, 2048, 1},  {32, 8, 1},  2},
    {"nearest_centre", kBits,   kBits,   kMi,     64,      kMi,     64,      {kMi, 1, 1},      {256, 1, 1}, 1},
    {"edit_distance",  kBits,   kBits,   kMi / 2, kMi / 2, kMi / 8, 16,      {kMi / 8, 1, 1},  {256, 1, 1}, 1},
    {"block_transform", kFloats, kFloats, 4 * kMi, 64,     4 * kMi, 2048,    {2048, 2048, 1},  {16, 16, 1}, 1},
    {"lattice_boltzmann", kFloats, kFloats, 9 * kMi / 4, 1, 9 * kMi / 4, 512, {512, 512, 1},   {64, 4, 1},  3},
    {"median_filter",  kBits,   kBits,   3 * kMi, 1,       2 * kMi, 2048,    {4 * kMi, 1, 1},  {256, 1, 1}, 1},
    {"base64",         kBits,   kBits,   3 * kMi, 16,      4 * kMi, 0,       {4 * kMi, 1, 1},  {256, 1, 1}, 1},
};
constexpr ptrdiff_t kUsualBenchmarks = 15;
// clang-format on

using Words = std::vector<uint32_t>;

Words randomWords(Data data, size_t count, uint32_t seed) {
  Words words(count);
  for (uint32_t& word : words) {
    const uint32_t bits = randomBits(seed++);
    word = data == kBits ? bits : std::bit_cast<uint32_t>(static_cast<float>(bits >> 8) * 0x1p-24F);
  }
  return words;
}

std::string readFile(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  require(file.good(), "cannot read " + path);
  return (std::ostringstream() << file.rdbuf()).str();
}

class Device {
 public:
  explicit Device(const std::string& source) {
    cl_platform_id platform{};
    cl_device_id device{};
    CHECK(clGetPlatformIDs(1, &platform, nullptr));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
    context_ = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    queue_ = clCreateCommandQueue(context_, device, 0, nullptr);
    const char* text = source.c_str();
    program_ = clCreateProgramWithSource(context_, 1, &text, nullptr, nullptr);
    if (clBuildProgram(program_, 1, &device, "", nullptr, nullptr) != CL_SUCCESS) {
      std::array<char, 1 << 16> log{};
      clGetProgramBuildInfo(program_, device, CL_PROGRAM_BUILD_LOG, log.size() - 1, log.data(), nullptr);
      require(false, std::string("cannot build the kernels:\n") + log.data());
    }
  }

  Words run(const Benchmark& benchmark, int passes) {
    Words out(benchmark.wordsOut);
    const std::array buffers{upload(randomWords(benchmark.in, benchmark.wordsA, 0)),
                             upload(randomWords(benchmark.in, benchmark.wordsB, 1U << 30)), upload(out)};
    cl_kernel kernel = clCreateKernel(program_, benchmark.name, nullptr);
    for (cl_uint i = 0; i < 3; ++i) CHECK(clSetKernelArg(kernel, i, sizeof(cl_mem), &buffers[i]));
    CHECK(clSetKernelArg(kernel, 3, sizeof benchmark.n, &benchmark.n));
    const size_t bytes = out.size() * sizeof out[0];
    for (int pass = 0; pass < passes; ++pass) {
      // Each pass starts from zeros, so the result that is checked is the last pass's own.
      CHECK(clEnqueueWriteBuffer(queue_, buffers[2], CL_TRUE, 0, bytes, out.data(), 0, nullptr, nullptr));
      timed(benchmark.name, [&] {
        for (int launch = 0; launch < benchmark.launches; ++launch) {
          CHECK(clEnqueueNDRangeKernel(queue_, kernel, 3, nullptr, benchmark.grid.data(), benchmark.group.data(), 0,
                                       nullptr, nullptr));
        }
        CHECK(clFinish(queue_));
      });
    }
    CHECK(clEnqueueReadBuffer(queue_, buffers[2], CL_TRUE, 0, bytes, out.data(), 0, nullptr, nullptr));
    for (cl_mem buffer : buffers) CHECK(clReleaseMemObject(buffer));
    CHECK(clReleaseKernel(kernel));
    return out;
  }

 private:
  cl_mem upload(const Words& words) {
    const size_t bytes = words.size() * sizeof words[0];
    cl_mem buffer = clCreateBuffer(context_, CL_MEM_READ_WRITE, bytes, nullptr, nullptr);
    CHECK(clEnqueueWriteBuffer(queue_, buffer, CL_TRUE, 0, bytes, words.data(), 0, nullptr, nullptr));
    return buffer;
  }

  cl_context context_;
  cl_command_queue queue_;
  cl_program program_;
};

/// Integers must be equal; floats may differ by 1e-5 of the largest result.
void compare(const Benchmark& benchmark, const Words& got, const std::string& saved) {
  require(saved.size() == got.size() * sizeof got[0], "the saved result has another size");
  const auto* want = reinterpret_cast<const uint32_t*>(saved.data());
  float largest = 0;
  for (size_t i = 0; i < got.size(); ++i) largest = std::max(largest, std::abs(std::bit_cast<float>(want[i])));
  for (size_t i = 0; i < got.size(); ++i) {
    if (got[i] == want[i]) continue;
    const float error = std::abs(std::bit_cast<float>(got[i]) - std::bit_cast<float>(want[i]));
    if (benchmark.out == kFloats && error <= 1e-5F * largest) continue;
    std::fprintf(stderr, "error: %s[%zu] is %#x, not %#x\n", benchmark.name, i, got[i], want[i]);
    std::exit(1);
  }
}

}  // namespace

int main(int argc, char** argv) {
  require(argc >= 5, "too few arguments");
  const std::vector<std::string> wanted(argv + 5, argv + argc);
  for (const std::string& name : wanted) {
    require(std::ranges::count(kBenchmarks, name, &Benchmark::name) > 0, "there is no kernel " + name);
  }
  Device device(readFile(argv[1]));
  for (const Benchmark& benchmark : kBenchmarks) {
    if (wanted.empty() ? &benchmark - kBenchmarks >= kUsualBenchmarks : std::ranges::count(wanted, benchmark.name) == 0)
      continue;
    const Words out = device.run(benchmark, std::stoi(argv[2]));
    const std::string path = std::string(argv[4]) + "/" + benchmark.name;
    if (std::string(argv[3]) == "check") {
      compare(benchmark, out, readFile(path));
    } else {
      std::ofstream file(path, std::ios::binary);
      file.write(reinterpret_cast<const char*>(out.data()), static_cast<std::streamsize>(out.size() * sizeof out[0]));
    }
  }
}
