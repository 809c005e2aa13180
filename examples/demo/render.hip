// A small ray tracer: a spiral of polished spheres at sunset. It is ordinary HIP, and knows nothing of gfxrun.
//
//   hipcc --offload-arch=gfx1030 -std=c++17 -O2 render.hip -lz -o render
//   gfxrun run --gpu rx6900xt -- ./render picture.png

#include <hip/hip_runtime.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "png.h"
#include "scene.h"

__global__ void render(const Sphere* spheres, Pixel* picture) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < kWidth && y < kHeight) picture[y * kWidth + x] = shadePixel(spheres, x, y);
}

static void require(hipError_t status, const char* step) {
  if (status == hipSuccess) return;
  std::fprintf(stderr, "cannot %s: %s\n", step, hipGetErrorString(status));
  std::exit(EXIT_FAILURE);
}

static std::vector<Pixel> renderOnGpu(const std::vector<Sphere>& spheres) {
  std::vector<Pixel> picture(kWidth * kHeight);
  const size_t sphereBytes = spheres.size() * sizeof(Sphere);
  const size_t pictureBytes = picture.size() * sizeof(Pixel);
  Sphere* deviceSpheres = nullptr;
  Pixel* devicePicture = nullptr;
  require(hipMalloc(&deviceSpheres, sphereBytes), "allocate the scene");
  require(hipMalloc(&devicePicture, pictureBytes), "allocate the picture");
  require(hipMemcpy(deviceSpheres, spheres.data(), sphereBytes, hipMemcpyHostToDevice), "upload the scene");

  const dim3 block(8, 8);
  const dim3 grid((kWidth + block.x - 1) / block.x, (kHeight + block.y - 1) / block.y);
  render<<<grid, block>>>(deviceSpheres, devicePicture);
  require(hipGetLastError(), "launch the kernel");

  require(hipMemcpy(picture.data(), devicePicture, pictureBytes, hipMemcpyDeviceToHost), "download the picture");
  require(hipFree(deviceSpheres), "free the scene");
  require(hipFree(devicePicture), "free the picture");
  return picture;
}

// Shades a scattering of pixels again on the CPU. The two round differently, which can move a sample across an edge.
static bool agreesWithCpu(const std::vector<Sphere>& spheres, const std::vector<Pixel>& picture) {
  int compared = 0;
  int equal = 0;
  for (int index = 0; index < kWidth * kHeight; index += 97, ++compared) {
    const Pixel cpu = shadePixel(spheres.data(), index % kWidth, index / kWidth);
    const Pixel gpu = picture[index];
    equal +=
        std::abs(cpu.red - gpu.red) <= 1 && std::abs(cpu.green - gpu.green) <= 1 && std::abs(cpu.blue - gpu.blue) <= 1;
  }
  std::printf("%d of %d sampled pixels match the same code on the CPU\n", equal, compared);
  return equal >= compared - compared / 200;
}

int main(int argc, char** argv) {
  const char* path = argc > 1 ? argv[1] : "picture.png";
  hipDeviceProp_t gpu;
  require(hipGetDeviceProperties(&gpu, 0), "find a GPU");
  std::printf("Rendering on %s (%s, %zu GiB)\n", gpu.name, gpu.gcnArchName, gpu.totalGlobalMem >> 30);

  const std::vector<Sphere> spheres = makeSpheres();
  const auto start = std::chrono::steady_clock::now();
  const std::vector<Pixel> picture = renderOnGpu(spheres);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  std::printf("%d x %d pixels in %.1f s\n", kWidth, kHeight, elapsed.count());

  if (!writePng(path, picture.data(), kWidth, kHeight)) {
    std::perror(path);
    return EXIT_FAILURE;
  }
  return agreesWithCpu(spheres, picture) ? EXIT_SUCCESS : EXIT_FAILURE;
}
