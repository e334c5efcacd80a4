// Tracer transport as in the original study, on the GPU: interpolate two monthly matrices, then one SpMV per tracer.
//   nvcc -O3 -std=c++17 -arch=native -Xcompiler -fopenmp cusparse_transport.cu -lcusparse -lcublas -o cusparse_transport
//   cusparse_transport DIRECTORY
// compare_transport.py fills the directory with raw arrays. Prints one CSV row per model.
#include <unistd.h>

#include <array>
#include <fstream>
#include <map>

#include "device.cuh"

constexpr int kRunCount = 15;
constexpr double kStepsPerYear = 2880;

using Tracers = std::array<double*, 2>;
using Sources = std::function<void(size_t step)>;

struct Layer {
  double thickness, light, remineralised;
};

template <class T = double>
std::vector<T> read_array(const std::string& path) {
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  if (!file) exit_with_error("cannot open " + path);
  std::vector<T> array(size_t(file.tellg()) / sizeof(T));
  if (!file.seekg(0).read((char*)array.data(), array.size() * sizeof(T))) exit_with_error("cannot read " + path);
  return array;
}

// output = A(t) input + beta output, for both tracers.
std::function<void(size_t step)> create_monthly_spmv(const std::string& kind, const double* beta, Tracers input, Tracers output) {
  BlockMatrix pattern{0, 1, read_array<int>(kind + "-offsets"), read_array<int>(kind + "-columns"), {}};
  pattern.row_count = pattern.row_offsets.size() - 1;
  const int entry_count = pattern.columns.size();
  const auto months = read_array<int>(kind + "-months");
  const auto weights = read_array(kind + "-weights");
  std::map<int, double*> values;
  for (int month : months)
    if (!values.count(month)) values[month] = upload_array(read_array(kind + "-" + std::to_string(month)));
  double* interpolated = allocate_array(entry_count);
  const LinearOperator multiply = create_csr_spmv(pattern, interpolated, beta, input[0], output[0]);
  return [=](size_t step) {
    const double *earlier = values.at(months[2 * step]), *later = values.at(months[2 * step + 1]);
    const double weight = weights[step], complement = 1 - weight;
    CHECK(cudaMemcpyAsync(interpolated, earlier, entry_count * sizeof(double), cudaMemcpyDeviceToDevice));
    CHECK(cublasDscal(blas_handle, entry_count, &complement, interpolated, 1));
    CHECK(cublasDaxpy(blas_handle, entry_count, &weight, later, 1, interpolated, 1));
    for (int tracer : {0, 1}) multiply(input[tracer], output[tracer]);
  };
}

__global__ void compute_decay(int cell_count, double iodine_rate, double caesium_rate, const double* __restrict__ iodine,
                              const double* __restrict__ caesium, double* __restrict__ iodine_change, double* __restrict__ caesium_change) {
  const int cell = blockIdx.x * blockDim.x + threadIdx.x;
  if (cell >= cell_count) return;
  iodine_change[cell] = iodine_rate * iodine[cell];
  caesium_change[cell] = caesium_rate * caesium[cell];
}

// One thread integrates the particle flux down one water column. The bottom cell remineralises the remainder.
__global__ void compute_nutrient_sources(int column_count, double declination, const int* __restrict__ column_offsets,
                                         const double* __restrict__ latitudes, const Layer* __restrict__ layers,
                                         const double* __restrict__ nutrients, const double* __restrict__ organic,
                                         double* __restrict__ nutrient_change, double* __restrict__ organic_change) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column >= column_count) return;
  const int top = column_offsets[column], end = column_offsets[column + 1];
  const double noon_irradiance = fmax(cos(latitudes[column] - declination), 0.0);
  double particle_flux = 0;
  for (int cell = top; cell < end; ++cell) {
    const Layer layer = layers[cell - top];
    const double light = noon_irradiance * layer.light, nutrient = fmax(nutrients[cell], 0.0);
    const double uptake = light > 0 ? 2 / kStepsPerYear * nutrient * light / ((nutrient + 0.5) * (light + 0.2)) : 0;
    particle_flux += 0.33 * uptake * layer.thickness;
    const double remineralised = cell + 1 == end ? particle_flux : layer.remineralised * particle_flux;
    particle_flux -= remineralised;
    const double dissolved = 0.5 / kStepsPerYear * organic[cell];
    nutrient_change[cell] = dissolved - uptake + remineralised / layer.thickness;
    organic_change[cell] = 0.67 * uptake - dissolved;
  }
}

double compute_norm(Tracers y, int cell_count) {
  double norms[2];
  for (int tracer : {0, 1}) CHECK(cublasDnrm2(blas_handle, cell_count, y[tracer], 1, norms + tracer));
  return std::hypot(norms[0], norms[1]);
}

int main(int argc, char** argv) {
  if (argc != 2 || chdir(argv[1])) exit_with_error("usage: cusparse_transport DIRECTORY");
  create_library_handles();
  const auto host_column_offsets = read_array<int>("column-offsets");
  const auto declinations = read_array("declinations"), rates = read_array("decay-rates");
  const int column_count = host_column_offsets.size() - 1, cell_count = host_column_offsets.back();
  const size_t step_count = declinations.size();
  const int* column_offsets = upload_array(host_column_offsets);
  const double* latitudes = upload_array(read_array("latitudes"));
  const Layer* layers = upload_array(read_array<Layer>("layers"));
  const Tracers y{allocate_array(cell_count), allocate_array(cell_count)}, z{allocate_array(cell_count), allocate_array(cell_count)};
  const auto add_explicit = create_monthly_spmv("explicit", &kOne, y, z), apply_implicit = create_monthly_spmv("implicit", &kZero, z, y);

  auto run_model = [&](const std::string& model, const Sources& compute_sources) {
    auto run_steps = [&] {
      for (size_t step = 0; step < step_count; ++step) {
        compute_sources(step);
        CHECK(cudaGetLastError());
        add_explicit(step);
        apply_implicit(step);
      }
    };
    const auto initial = read_array("initial-" + model);
    for (int tracer : {0, 1})
      CHECK(cudaMemcpy(y[tracer], &initial[size_t(tracer) * cell_count], cell_count * sizeof(double), cudaMemcpyHostToDevice));
    // The first run warms up and gives the result. The timed runs continue from its state, so no upload is timed.
    run_steps();
    const double result = compute_norm(y, cell_count);
    printf("%s,%.6f,%.17g\n", model.c_str(), measure_median_ms(run_steps, kRunCount) / step_count, result);
  };
  puts("model,step_ms,norm");
  run_model("i-cs",
            [&](size_t) { compute_decay<<<(cell_count + 255) / 256, 256>>>(cell_count, rates[0], rates[1], y[0], y[1], z[0], z[1]); });
  // There are few columns, so small thread blocks distribute them over more multiprocessors.
  run_model("n-dop", [&](size_t step) {
    compute_nutrient_sources<<<(column_count + 31) / 32, 32>>>(column_count, declinations[step], column_offsets, latitudes, layers, y[0],
                                                               y[1], z[0], z[1]);
  });
}
