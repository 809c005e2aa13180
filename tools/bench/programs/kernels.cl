// Kernels of different kinds, written for a GPU. Each takes two inputs, an output and a size; opencl_host.cpp has the
// grids.

#define GROUP 256
#define KERNEL(name, A, B, Out) \
  kernel void name(global const A* restrict a, global const B* restrict b, global Out* restrict out, int n)

KERNEL(triad, float, float, float) {
  const int i = get_global_id(0);
  if (i < n) out[i] = a[i] + 1.5f * b[i];
}

KERNEL(reduction, float, float, float) {
  local float sums[GROUP];
  const int t = get_local_id(0);
  const int i = get_group_id(0) * 2 * GROUP + t;
  sums[t] = a[i] + a[i + GROUP];
  for (int step = GROUP / 2; step > 0; step /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (t < step) sums[t] += sums[t + step];
  }
  if (t == 0) out[get_group_id(0)] = sums[0];
}

#define TILE 16

KERNEL(tiled_gemm, float, float, float) {
  local float tileA[TILE][TILE], tileB[TILE][TILE];
  const int x = get_local_id(0), y = get_local_id(1);
  const int column = get_global_id(0), row = get_global_id(1);
  float sum = 0;
  for (int base = 0; base < n; base += TILE) {
    tileA[y][x] = a[row * n + base + x];
    tileB[y][x] = b[(base + y) * n + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < TILE; ++k) sum += tileA[y][k] * tileB[k][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  out[row * n + column] = sum;
}

KERNEL(transpose, float, float, float) {
  local float tile[TILE][TILE + 1];
  const int x = get_local_id(0), y = get_local_id(1);
  tile[y][x] = a[get_global_id(1) * n + get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[(get_group_id(0) * TILE + y) * n + get_group_id(1) * TILE + x] = tile[x][y];
}

KERNEL(stencil, float, float, float) {
  const int x = get_global_id(0), y = get_global_id(1);
  if (x == 0 || y == 0 || x == n - 1 || y == n - 1) return;
  const int i = y * n + x;
  out[i] = 0.6f * a[i] + 0.1f * (a[i - 1] + a[i + 1] + a[i - n] + a[i + n]);
}

KERNEL(convolution_3d, float, float, float) {
  const int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
  float sum = 0;
  for (int dz = -1; dz <= 1; ++dz) {
    for (int dy = -1; dy <= 1; ++dy) {
      for (int dx = -1; dx <= 1; ++dx) {
        const int px = x + dx, py = y + dy, pz = z + dz;
        if (px < 0 || px >= n || py < 0 || py >= n || pz < 0 || pz >= n) continue;
        sum += a[(pz * n + py) * n + px] * b[dz * 9 + dy * 3 + dx + 13];
      }
    }
  }
  out[(z * n + y) * n + x] = sum;
}

KERNEL(all_pairs, float4, float, float4) {
  local float4 bodies[GROUP];
  const float4 self = a[get_global_id(0)];
  float pullX = 0, pullY = 0, pullZ = 0;
  for (int base = 0; base < n; base += GROUP) {
    bodies[get_local_id(0)] = a[base + get_local_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int j = 0; j < GROUP; ++j) {
      const float dx = bodies[j].x - self.x, dy = bodies[j].y - self.y, dz = bodies[j].z - self.z;
      const float inverse = rsqrt(dx * dx + dy * dy + dz * dz + 0.01f);
      const float strength = bodies[j].w * inverse * inverse * inverse;
      pullX += dx * strength;
      pullY += dy * strength;
      pullZ += dz * strength;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  out[get_global_id(0)] = (float4)(pullX, pullY, pullZ, 0);
}

KERNEL(mandelbrot, float, float, int) {
  // One different rounding changes the count, so the source says which operations are fused.
#pragma OPENCL FP_CONTRACT OFF
  const float cx = get_global_id(0) * (3.0f / 1024) - 2.25f, cy = get_global_id(1) * (3.0f / 1024) - 1.5f;
  float x = 0, y = 0;
  int count = 0;
  for (; count < 200 && fma(x, x, y * y) < 4; ++count) {
    const float next = fma(x, x, fma(-y, y, cx));
    y = fma(2 * x, y, cy);
    x = next;
  }
  out[get_global_id(1) * n + get_global_id(0)] = count;
}

// A matrix of 8-bit weights times a vector, with a scale for each 32 weights. One group of 64 sums each row.
KERNEL(quantised_dot, char4, char4, float) {
  local float sums[64];
  const int t = get_local_id(0), row = get_group_id(0);
  global const uchar* scales = (global const uchar*)(b + n);
  float sum = 0;
  for (int i = t; i < n; i += 64) {
    const int4 product = convert_int4(a[row * n + i]) * convert_int4(b[i]);
    sum += (product.x + product.y + product.z + product.w) * (scales[(row * n + i) / 8] / 256.0f);
  }
  sums[t] = sum;
  for (int step = 32; step > 0; step /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (t < step) sums[t] += sums[t + step];
  }
  if (t == 0) out[row] = sums[0];
}

KERNEL(random_gather, uint, uint, uint) {
  const int i = get_global_id(0);
  out[i] = a[b[i] & (n - 1)];
}

// Each load's address comes from the load before.
KERNEL(dependent_gather, uint, uint, uint) {
  uint place = b[get_global_id(0)];
  for (int step = 0; step < 16; ++step) place = a[place & (n - 1)] + step;
  out[get_global_id(0)] = place;
}

// One group scales each row of n numbers by its root mean square, and by a weight for each column.
KERNEL(rms_norm, float, float, float) {
  local float sums[GROUP];
  const int t = get_local_id(0), start = get_group_id(0) * n;
  float sum = 0;
  for (int i = t; i < n; i += GROUP) sum += a[start + i] * a[start + i];
  sums[t] = sum;
  for (int step = GROUP / 2; step > 0; step /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (t < step) sums[t] += sums[t + step];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  const float scale = rsqrt(sums[0] / n + 1e-6f);
  for (int i = t; i < n; i += GROUP) out[start + i] = a[start + i] * scale * b[i];
}

KERNEL(scan, uint, uint, uint) {
  local uint sums[2][GROUP];
  const int t = get_local_id(0);
  int side = 0;
  sums[0][t] = a[get_global_id(0)];
  for (int step = 1; step < GROUP; step *= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    sums[1 - side][t] = sums[side][t] + (t >= step ? sums[side][t - step] : 0);
    side = 1 - side;
  }
  out[get_global_id(0)] = sums[side][t];
}

KERNEL(histogram, uint, uint, uint) {
  local uint bins[GROUP];
  const int t = get_local_id(0);
  bins[t] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = get_global_id(0); i < n; i += get_global_size(0)) atomic_inc(&bins[a[i] % GROUP]);
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_add(&out[t], bins[t]);
}

float normalDistribution(float x) {
  const float k = 1 / (1 + 0.2316419f * fabs(x));
  const float series = k * (0.31938153f + k * (-0.35656378f + k * (1.7814779f + k * (-1.821256f + k * 1.3302744f))));
  const float tail = 0.39894228f * exp(-0.5f * x * x) * series;
  return x > 0 ? 1 - tail : tail;
}

KERNEL(black_scholes, float, float, float) {
  const int i = get_global_id(0);
  const float price = 10 + 20 * a[i], years = 0.25f + 4 * b[i], strike = 20, rate = 0.02f, volatility = 0.3f;
  const float spread = volatility * sqrt(years);
  const float d = (log(price / strike) + (rate + 0.5f * volatility * volatility) * years) / spread;
  out[i] = price * normalDistribution(d) - strike * exp(-rate * years) * normalDistribution(d - spread);
}

// The next five kernels have rows of their own.

// One group turns each row of n numbers into probabilities.
KERNEL(softmax, float, float, float) {
  local float partial[GROUP];
  const int t = get_local_id(0), start = get_group_id(0) * n;
  float largest = -INFINITY, sum = 0;
  for (int i = t; i < n; i += GROUP) largest = fmax(largest, 8 * a[start + i]);
  partial[t] = largest;
  for (int step = GROUP / 2; step > 0; step /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (t < step) partial[t] = fmax(partial[t], partial[t + step]);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  largest = partial[0];
  for (int i = t; i < n; i += GROUP) sum += exp(8 * a[start + i] - largest);
  barrier(CLK_LOCAL_MEM_FENCE);
  partial[t] = sum;
  for (int step = GROUP / 2; step > 0; step /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (t < step) partial[t] += partial[t + step];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = t; i < n; i += GROUP) out[start + i] = exp(8 * a[start + i] - largest) / partial[0];
}

// A banded sparse matrix times a vector. Each row has from 1 to 16 entries, which hold a column and a weight.
KERNEL(sparse_product, uint, uint, uint) {
  const int row = get_global_id(0);
  uint sum = 0;
  for (uint i = 0, length = 1 + b[row] % 16; i < length; ++i) {
    const uint entry = a[16 * row + i];
    sum += (entry >> 16) * b[(row + entry % 512) % n];
  }
  out[row] = sum;
}

// Each group sorts its own keys.
KERNEL(bitonic_sort, uint, uint, uint) {
  local uint keys[2 * GROUP];
  const int t = get_local_id(0), start = get_group_id(0) * 2 * GROUP;
  keys[t] = a[start + t];
  keys[t + GROUP] = a[start + t + GROUP];
  for (int size = 2; size <= 2 * GROUP; size *= 2) {
    for (int stride = size / 2; stride > 0; stride /= 2) {
      barrier(CLK_LOCAL_MEM_FENCE);
      const int low = 2 * t - (t & (stride - 1));
      const uint x = keys[low], y = keys[low + stride];
      const bool rises = (low & size) == 0;
      keys[low] = rises ? min(x, y) : max(x, y);
      keys[low + stride] = rises ? max(x, y) : min(x, y);
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  out[start + t] = keys[t];
  out[start + t + GROUP] = keys[t + GROUP];
}

// Finds the edges in a picture of bytes, whose border pixels repeat.
KERNEL(sobel, uchar, uchar, uchar) {
  const int x = get_global_id(0), y = get_global_id(1);
  int across = 0, down = 0;
  for (int dy = -1; dy <= 1; ++dy) {
    for (int dx = -1; dx <= 1; ++dx) {
      const int pixel = a[clamp(y + dy, 0, n - 1) * n + clamp(x + dx, 0, n - 1)];
      across += dx * (dy == 0 ? 2 : 1) * pixel;
      down += dy * (dx == 0 ? 2 : 1) * pixel;
    }
  }
  out[y * n + x] = min((abs(across) + abs(down)) / 4, 255u);
}

// One step of k-means: the nearest of n colours to each pixel.
KERNEL(nearest_centre, uchar4, uchar4, int) {
  const int4 pixel = convert_int4(a[get_global_id(0)]);
  int nearest = 0, least = INT_MAX;
  for (int centre = 0; centre < n; ++centre) {
    const int4 gap = pixel - convert_int4(b[centre]);
    const int distance = gap.x * gap.x + gap.y * gap.y + gap.z * gap.z;
    if (distance < least) least = distance, nearest = centre;
  }
  out[get_global_id(0)] = nearest;
}

// So have these five, on which the code generator was not tuned.

// The Levenshtein distance between pairs of words of 16 letters.
KERNEL(edit_distance, uchar, uchar, int) {
  const int pair = get_global_id(0);
  int row[17];
  for (int j = 0; j <= 16; ++j) row[j] = j;
  for (int i = 0; i < n; ++i) {
    const int letter = a[16 * pair + i] % 4;
    int diagonal = row[0]++;
    for (int j = 1; j <= 16; ++j) {
      const int best = min(min(row[j], row[j - 1]) + 1, diagonal + (letter != b[16 * pair + j - 1] % 4));
      diagonal = row[j];
      row[j] = best;
    }
  }
  out[pair] = row[16];
}

// Transforms each block of 8 by 8 pixels along both axes, as JPEG does, with the basis in b.
KERNEL(block_transform, float, float, float) {
  local float pixels[TILE][TILE], across[TILE][TILE];
  const int x = get_local_id(0), y = get_local_id(1), place = get_global_id(1) * n + get_global_id(0);
  pixels[y][x] = a[place];
  barrier(CLK_LOCAL_MEM_FENCE);
  float sum = 0;
  for (int k = 0; k < 8; ++k) sum += pixels[y][(x & 8) + k] * b[x % 8 * 8 + k];
  across[y][x] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);
  sum = 0;
  for (int k = 0; k < 8; ++k) sum += across[(y & 8) + k][x] * b[y % 8 * 8 + k];
  out[place] = sum;
}

// One step of a fluid on a torus, with nine directions of flow in each cell.
KERNEL(lattice_boltzmann, float, float, float) {
  const int x = get_global_id(0), y = get_global_id(1);
  float flows[9], density = 0, speedX = 0, speedY = 0;
  for (int d = 0; d < 9; ++d) {
    const int dx = d % 3 - 1, dy = d / 3 - 1;
    flows[d] = a[(d * n + (y + n - dy) % n) * n + (x + n - dx) % n];
    density += flows[d];
    speedX += dx * flows[d];
    speedY += dy * flows[d];
  }
  speedX /= density;
  speedY /= density;
  for (int d = 0; d < 9; ++d) {
    const int dx = d % 3 - 1, dy = d / 3 - 1;
    const float along = 3 * (dx * speedX + dy * speedY), weight = (dx ? 1 : 4) * (dy ? 1 : 4) / 36.0f;
    const float settled =
        weight * density * (1 + along + 0.5f * along * along - 1.5f * (speedX * speedX + speedY * speedY));
    out[(d * n + y) * n + x] = mix(flows[d], settled, 0.8f);
  }
}

// The median of each pixel's neighbourhood of 3 by 3, whose rows lie end to end.
KERNEL(median_filter, ushort, ushort, ushort) {
  const int i = get_global_id(0);
  ushort values[9];
  for (int k = 0; k < 9; ++k) values[k] = a[i + k / 3 * n + k % 3];
  for (int k = 0; k < 5; ++k) {
    for (int other = k + 1; other < 9; ++other) {
      const ushort least = min(values[k], values[other]);
      values[other] = max(values[k], values[other]);
      values[k] = least;
    }
  }
  out[i] = values[4];
}

// Each work-item spells three bytes as four letters of the alphabet in b.
KERNEL(base64, uchar, uchar, uchar4) {
  const int i = get_global_id(0);
  const uint bits = a[3 * i] << 16 | a[3 * i + 1] << 8 | a[3 * i + 2];
  out[i] = (uchar4)(b[bits >> 18], b[bits >> 12 & 63], b[bits >> 6 & 63], b[bits & 63]);
}
