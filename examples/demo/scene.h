// The scene and its shading, compiled for both the GPU and the CPU.
#pragma once

#include <hip/hip_runtime.h>

#include <cmath>
#include <cstdint>
#include <vector>

#define SHARED __host__ __device__ inline

constexpr int kWidth = 960;
constexpr int kHeight = 540;
constexpr int kSphereCount = 24;
constexpr int kBounces = 4;
constexpr float kFar = 1e4f;

struct Vec {
  float x, y, z;
};

SHARED Vec operator+(Vec a, Vec b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
SHARED Vec operator-(Vec a, Vec b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
SHARED Vec operator*(Vec a, Vec b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }
SHARED Vec operator*(Vec a, float scale) { return {a.x * scale, a.y * scale, a.z * scale}; }
SHARED float dot(Vec a, Vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
SHARED Vec cross(Vec a, Vec b) { return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x}; }
SHARED Vec unit(Vec a) { return a * (1 / sqrtf(dot(a, a))); }
SHARED Vec blend(Vec a, Vec b, float share) { return a + (b - a) * share; }
SHARED float clampToUnit(float value) { return fminf(fmaxf(value, 0), 1); }

struct Sphere {
  Vec centre;
  float radius;
  Vec colour;
  bool metal;
};

struct Pixel {
  uint8_t red, green, blue;
};

/// A chrome ball, and a spiral of smaller ones that runs through the rainbow.
inline std::vector<Sphere> makeSpheres() {
  std::vector<Sphere> spheres{{{0, 1.25f, 0}, 1.25f, {0.9f, 0.88f, 0.86f}, true}};
  float angle = 0.5f;
  for (int i = 1; i < kSphereCount; ++i) {
    const float progress = static_cast<float>(i) / kSphereCount;
    const float radius = 0.72f * expf(-1.45f * progress);
    const float orbit = 2.5f + 1.3f * progress;
    const auto channel = [&](float phase) { return powf(0.52f + 0.46f * cosf(5.6f * progress - phase), 2); };
    spheres.push_back({{orbit * cosf(angle), radius, orbit * sinf(angle)},
                       radius,
                       {channel(0), channel(2.1f), channel(4.2f)},
                       false});
    angle += 2.25f * radius / orbit;
  }
  return spheres;
}

SHARED Vec sunDirection() { return unit({-0.75f, 0.33f, 0.6f}); }

SHARED Vec sky(Vec direction) {
  const float height = fmaxf(direction.y, 0);
  const float fromSun = 1 - dot(direction, sunDirection());
  const Vec upper = blend({0.03f, 0.10f, 0.36f}, {0.42f, 0.26f, 0.50f}, expf(-4.5f * height));
  const Vec glow =
      Vec{1.0f, 0.5f, 0.2f} * (0.7f * expf(-7 * fromSun)) + Vec{1.0f, 0.85f, 0.6f} * (60 * expf(-700 * fromSun));
  return blend(upper, {1.15f, 0.56f, 0.28f}, expf(-13 * height)) + glow;
}

/// The light on a surface. Spheres are simple enough to work out their soft shadows directly, with no noise.
SHARED Vec lightAt(const Sphere* spheres, int self, Vec point, Vec normal) {
  float sunShare = fmaxf(dot(normal, sunDirection()), 0);
  float skyShare = 0.65f + 0.35f * normal.y;
  for (int i = 0; i < kSphereCount; ++i) {
    if (i == self) continue;
    const Vec offset = spheres[i].centre - point;
    const float radius = spheres[i].radius;
    const float distanceSquared = dot(offset, offset);
    skyShare *= 1 - clampToUnit(dot(normal, offset) * radius * radius / (distanceSquared * sqrtf(distanceSquared)));
    const float along = dot(offset, sunDirection());
    if (along > 0)
      sunShare *= clampToUnit(0.5f + 9 * (sqrtf(fmaxf(distanceSquared - along * along, 0)) - radius) / along);
  }
  return Vec{2.6f, 1.7f, 1.0f} * sunShare + Vec{0.85f, 0.82f, 1.05f} * skyShare;
}

SHARED Vec floorColour(Vec point) {
  const bool dark = (static_cast<int>(floorf(point.x * 0.7f) + floorf(point.z * 0.7f)) & 1) != 0;
  const float contrast = expf(-0.004f * dot(point, point));
  return blend({0.10f, 0.10f, 0.12f}, dark ? Vec{0.03f, 0.03f, 0.045f} : Vec{0.19f, 0.18f, 0.19f}, contrast);
}

SHARED Vec trace(const Sphere* spheres, Vec origin, Vec direction) {
  Vec colour{0, 0, 0};
  Vec weight{1, 1, 1};
  for (int bounce = 0; bounce < kBounces; ++bounce) {
    float distance = direction.y < 0 ? -origin.y / direction.y : kFar;
    int hit = -1;  // The floor.
    for (int i = 0; i < kSphereCount; ++i) {
      const Vec offset = spheres[i].centre - origin;
      const float along = dot(offset, direction);
      const float inside = spheres[i].radius * spheres[i].radius - dot(offset, offset) + along * along;
      if (along > 0 && inside > 0 && along - sqrtf(inside) < distance) {
        distance = along - sqrtf(inside);
        hit = i;
      }
    }
    if (distance >= kFar) return colour + weight * sky(direction);

    const Vec point = origin + direction * distance;
    const Vec normal = hit < 0 ? Vec{0, 1, 0} : unit(point - spheres[hit].centre);
    const Vec surface = hit < 0 ? floorColour(point) : spheres[hit].colour;
    if (hit >= 0 && spheres[hit].metal) {
      weight = weight * surface;
    } else {
      const float grazing = clampToUnit(1 + dot(direction, normal));
      const float mirrored = 0.08f + 0.92f * grazing * grazing * grazing * grazing * grazing;
      colour = colour + weight * surface * lightAt(spheres, hit, point, normal) * (1 - mirrored);
      weight = weight * mirrored;
    }
    origin = point + normal * 1e-3f;
    direction = direction - normal * (2 * dot(direction, normal));
  }
  return colour;
}

SHARED uint8_t toByte(float light) { return static_cast<uint8_t>(255 * powf(1 - expf(-1.3f * light), 0.55f) + 0.5f); }

/// Averages four rays, which smooths the edges.
SHARED Pixel shadePixel(const Sphere* spheres, int x, int y) {
  const Vec eye{0.6f, 2.5f, -8.8f};
  const Vec forward = unit(Vec{0, 0.75f, 0} - eye);
  const Vec right = unit(cross({0, 1, 0}, forward));
  const Vec up = cross(forward, right);
  Vec sum{0, 0, 0};
  for (int sample = 0; sample < 4; ++sample) {
    const float u = (x + 0.125f + 0.25f * sample - kWidth / 2.0f) / kHeight;
    const float v = (kHeight / 2.0f - y - 0.125f - 0.25f * ((0x8d >> 2 * sample) & 3)) / kHeight;
    sum = sum + trace(spheres, eye, unit(forward * 1.5f + right * u + up * v)) * 0.25f;
  }
  return {toByte(sum.x), toByte(sum.y), toByte(sum.z)};
}
