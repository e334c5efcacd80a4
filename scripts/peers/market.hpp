// Reads a general, real MatrixMarket system into block CSR form, in parallel.
#pragma once
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>
#include <cstring>

#include "system.hpp"

// A read-only mapping of a MatrixMarket file.
struct MarketFile {
  const char *begin, *end;

  explicit MarketFile(const std::string& path) {
    const int file = open(path.c_str(), O_RDONLY);
    struct stat metadata;
    if (file < 0 || fstat(file, &metadata)) exit_with_error("cannot open " + path);
    begin = static_cast<const char*>(mmap(nullptr, metadata.st_size, PROT_READ, MAP_PRIVATE, file, 0));
    if (begin == MAP_FAILED) exit_with_error(path + " is empty or not a regular file");
    end = begin + metadata.st_size;
    close(file);
  }
  MarketFile(const MarketFile&) = delete;
  ~MarketFile() { munmap(const_cast<char*>(begin), end - begin); }

  const char* find_next_line(const char* cursor) const {
    cursor = static_cast<const char*>(memchr(cursor, '\n', end - cursor));
    return cursor ? cursor + 1 : end;
  }
  const char* find_size_line() const {
    const char* cursor = begin;
    while (cursor < end && *cursor == '%') cursor = find_next_line(cursor);
    return cursor;
  }
};

// Parses whitespace-separated numbers and advances `cursor`. Returns whether all were present.
template <class... T>
bool parse_numbers(const char*& cursor, const char* end, T&... values) {
  auto parse_number = [&](auto& value) {
    while (cursor < end && *cursor <= ' ') ++cursor;
    const auto result = std::from_chars(cursor, end, value);
    cursor = result.ptr;
    return result.ec == std::errc();
  };
  return (parse_number(values) && ...);
}

// Blocks in file order. A block whose entries are not consecutive in the file appears more than once.
struct BlockList {
  std::vector<int> rows, columns;
  std::vector<double> values;
  long entry_count = 0;
};

// Stops at the first invalid entry. Storage is reserved for `expected_entry_count` entries.
inline BlockList parse_blocks(const char* cursor, const char* end, long unknown_count, int B, size_t expected_entry_count) {
  BlockList list;
  list.values.reserve(expected_entry_count);
  int row, column;
  for (double value; parse_numbers(cursor, end, row, column, value); ++list.entry_count) {
    if (std::min(row, column) < 1 || std::max(row, column) > unknown_count) break;
    --row, --column;
    if (list.rows.empty() || list.rows.back() != row / B || list.columns.back() != column / B) {
      list.rows.push_back(row / B);
      list.columns.push_back(column / B);
      list.values.resize(list.values.size() + B * B);
    }
    list.values[list.values.size() - B * B + row % B * B + column % B] += value;
  }
  return list;
}

// Sums repeated blocks, and adds missing diagonal blocks as zeros.
inline BlockMatrix assemble_matrix(const std::vector<BlockList>& lists, int row_count, int B) {
  std::vector<size_t> offsets(row_count + 1, 1);
  offsets[0] = 0;
  for (auto& list : lists)
    for (int row : list.rows) ++offsets[row + 1];
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());

  struct Source { int column; const double* values; };
  static constexpr double kZeroBlock[kMaxBlockSize * kMaxBlockSize] = {};
  UninitializedVector<Source> sources(offsets.back());
  std::vector<size_t> cursors = offsets;
#pragma omp parallel for
  for (size_t index = 0; index < lists.size(); ++index)
    for (size_t k = 0; k < lists[index].rows.size(); ++k) {
      size_t position;
#pragma omp atomic capture
      position = cursors[lists[index].rows[k]]++;
      sources[position] = {lists[index].columns[k], &lists[index].values[k * B * B]};
    }

  auto starts_block = [&](int row, size_t k) { return k == offsets[row] || sources[k].column != sources[k - 1].column; };
  BlockMatrix a = allocate_matrix(row_count, B, [&](int row) {
    sources[cursors[row]] = {row, kZeroBlock};
    std::sort(sources.data() + offsets[row], sources.data() + offsets[row + 1], [](Source x, Source y) { return x.column < y.column; });
    int length = 0;
    for (size_t k = offsets[row]; k < offsets[row + 1]; ++k) length += starts_block(row, k);
    return length;
  });
#pragma omp parallel for
  for (int row = 0; row < row_count; ++row) {
    int index = a.row_offsets[row] - 1;
    for (size_t k = offsets[row]; k < offsets[row + 1]; ++k) {
      if (starts_block(row, k)) std::fill_n(a.get_block(++index), B * B, 0.0);
      a.columns[index] = sources[k].column;
      for (int e = 0; e < B * B; ++e) a.get_block(index)[e] += sources[k].values[e];
    }
  }
  return a;
}

inline BlockMatrix read_matrix(const std::string& path, int B) {
  if (B < 1 || B > kMaxBlockSize) exit_with_error("block size must be 1 to 8, got " + std::to_string(B));
  const MarketFile file(path);
  if (std::string(file.begin, file.find_next_line(file.begin)).find("coordinate real general") == std::string::npos)
    exit_with_error(path + " is not 'coordinate real general'");
  const char* body = file.find_size_line();
  int row_count, column_count;
  long declared_count;
  if (!parse_numbers(body, file.end, row_count, column_count, declared_count) || row_count < 1 || row_count != column_count || row_count % B)
    exit_with_error(path + " is not square with block size " + std::to_string(B));

  const int chunk_count = omp_get_max_threads();
  const size_t reserved_count = std::clamp<long>(declared_count, 0, file.end - body) * 5 / 4 / chunk_count;
  auto find_start = [&](int chunk) { return file.find_next_line(body + (file.end - body) * chunk / chunk_count); };
  std::vector<BlockList> lists(chunk_count);
  long entry_count = 0;
#pragma omp parallel for reduction(+ : entry_count)
  for (int chunk = 0; chunk < chunk_count; ++chunk) {
    lists[chunk] = parse_blocks(find_start(chunk), find_start(chunk + 1), row_count, B, reserved_count);
    entry_count += lists[chunk].entry_count;
  }
  if (entry_count != declared_count)
    exit_with_error(path + " has " + std::to_string(entry_count) + " valid entries, but declares " + std::to_string(declared_count));
  return assemble_matrix(lists, row_count / B, B);
}

inline std::vector<double> read_vector(const std::string& path, size_t length) {
  const MarketFile file(path);
  const char* cursor = file.find_next_line(file.find_size_line());
  std::vector<double> vector(length);
  for (auto& value : vector)
    if (!parse_numbers(cursor, file.end, value)) exit_with_error(path + " is not a dense vector of length " + std::to_string(length));
  return vector;
}
